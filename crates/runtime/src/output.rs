//! What the VM itself prints on standard output.

use std::fmt::Arguments;
use std::io::Write;

/// Prints whole lines in one piece. Unlike `println!`, it leaves a closed pipe for the program to notice.
pub fn print(text: Arguments<'_>) {
    _ = std::io::stdout().write_all(format!("{}\n", text.to_string().trim_end()).as_bytes());
}
