//! Prints each line that redaction alters in the files named on standard input, and then the counts.
//!
//! `git ls-files | cargo run -q -p reticent-domain --example redaction`

use std::io;

use reticent_domain::redact::Redactor;
use reticent_domain::text::{clip, decode};

fn main() -> io::Result<()> {
    let (mut lines, mut altered) = (0, 0);
    for path in io::stdin().lines() {
        let path = path?;
        let text = decode(&std::fs::read(&path)?);
        let redacted = Redactor::default().text(&text);
        for (before, after) in text.lines().zip(redacted.lines()) {
            lines += 1;
            if before != after {
                altered += 1;
                println!("{path}: {}", clip(before.trim(), 160));
            }
        }
    }
    println!("{altered} of {lines} lines altered");
    Ok(())
}
