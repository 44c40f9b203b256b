//! Refuses SQL whose tree would be so deep that building it takes minutes.

use reticent_syntax::Unparsable;
use squawk_lexer::{TokenKind, tokenize};

/// In tokens. Each bracket and each operator of a chain adds a level to the tree.
const MAX_DEPTH: usize = 2000;

pub fn check(text: &str) -> Result<(), Unparsable> {
    // The depth at each open bracket, at which the next item of a list starts again.
    let (mut floors, mut depth, mut rest) = (vec![0], 0, text);
    for token in tokenize(text) {
        let word;
        (word, rest) = rest.split_at(token.len as usize);
        let is =
            |keywords: &[&str]| keywords.iter().any(|keyword| word.eq_ignore_ascii_case(keyword));
        let innermost = floors.len() - 1;
        match token.kind {
            TokenKind::Whitespace => {}
            TokenKind::Semi => (floors, depth) = (vec![0], 0),
            TokenKind::Comma => depth = floors[innermost],
            TokenKind::OpenParen | TokenKind::OpenBracket => {
                depth += 1;
                floors.push(depth);
            }
            TokenKind::CloseParen | TokenKind::CloseBracket if innermost > 0 => {
                depth = floors.pop().unwrap_or(0)
            }
            _ if is(&["union", "intersect", "except"]) => {
                floors[innermost] += 1;
                depth = floors[innermost];
            }
            _ => depth += 1,
        }
        if depth > MAX_DEPTH {
            return Err(Unparsable::too_deep());
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_list_is_flat_and_a_long_chain_is_not() {
        let is_taken =
            |start: &str, piece: &str| check(&format!("{start}{}", piece.repeat(3000))).is_ok();
        assert!(
            is_taken("INSERT INTO t VALUES (0, 'é')", ", (1, f(2))")
                && is_taken("", "DROP TABLE t; ")
        );
        assert!(
            !is_taken("SELECT 1", "+1")
                && !is_taken("SELECT ", "(1,")
                && !is_taken("SELECT 1, 2", " UNION SELECT 1, 2")
        );
    }
}
