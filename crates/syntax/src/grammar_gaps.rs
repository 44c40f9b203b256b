//! Blanks out valid syntax that tree-sitter's grammars lack, and that no rule looks at. No byte moves.

use std::ops::Range;

fn blank(bytes: &mut [u8], range: Range<usize>) {
    bytes[range].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
}

/// Comments of every kind, decimal points, and the attributes of an enum.
pub fn prisma(text: &str) -> String {
    let mut bytes = text.as_bytes().to_vec();
    let (mut index, mut in_enum) = (0, false);
    while let Some(rest) = text.as_bytes().get(index..).filter(|rest| !rest.is_empty()) {
        let until = |end: &[u8]| {
            rest.windows(end.len())
                .skip(1)
                .position(|window| window == end)
                .map_or(rest.len(), |at| at + 1 + end.len())
        };
        let starts_a_line = || {
            text.as_bytes()[..index]
                .iter()
                .rev()
                .find(|byte| !matches!(byte, b' ' | b'\t'))
                .is_none_or(|byte| *byte == b'\n')
        };
        let (length, is_blanked) = match rest {
            [b'/', b'/', ..] => (until(b"\n"), true),
            [b'@', b'@', ..] if in_enum => (until(b"\n"), true),
            [b'/', b'*', ..] => (until(b"*/"), true),
            [b'"', ..] => (string_length(rest), false),
            [b'0'..=b'9', b'.', b'0'..=b'9', ..] => {
                bytes[index + 1] = b'0';
                (1, false)
            }
            _ => {
                in_enum =
                    (in_enum && rest[0] != b'}') || (rest.starts_with(b"enum ") && starts_a_line());
                (1, false)
            }
        };
        if is_blanked {
            blank(&mut bytes, index..index + length);
        }
        index += length;
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

fn string_length(from_its_quote: &[u8]) -> usize {
    let mut is_escaped = true;
    let is_end = |byte: &u8| {
        let ends = *byte == b'\n' || (*byte == b'"' && !is_escaped);
        is_escaped = *byte == b'\\' && !is_escaped;
        ends
    };
    from_its_quote.iter().position(is_end).map_or(from_its_quote.len(), |end| end + 1)
}

/// The type arguments of a tagged query, as in ``$queryRaw<Row[]>`…` ``, and `type` in `export type *`.
pub fn typescript(text: &str) -> String {
    const MAX_TYPE_BYTES: usize = 4000;
    let mut bytes = text.as_bytes().to_vec();
    for (start, tag) in ["Raw<", "sql<"].iter().flat_map(|tag| text.match_indices(tag)) {
        let opening = start + tag.len() - 1;
        let mut depth = 0;
        let closes = |byte: u8| {
            depth += i32::from(byte == b'<') - i32::from(byte == b'>');
            depth == 0 || byte == b'`'
        };
        if let Some(length) = text[opening..]
            .bytes()
            .take(MAX_TYPE_BYTES)
            .position(closes)
            .filter(|length| text[opening + length..].starts_with(">`"))
        {
            blank(&mut bytes, opening..opening + length + 1);
        }
    }
    for (start, _) in text.match_indices("export type *") {
        blank(&mut bytes, start + "export ".len()..start + "export type".len());
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
