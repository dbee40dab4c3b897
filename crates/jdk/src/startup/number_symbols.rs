//! Keeping `printf` warm without keeping the locale providers.
//!
//! The first formatted number costs more than all the rest of a small program, since finding the decimal point loads
//! the JDK's locale data. That machinery cannot be in a snapshot: it opens files, and a program may choose other
//! providers before it first formats. But from JDK 21 `Formatter` caches the symbols that it found, so the rehearsal
//! reports them and the snapshot starts with that cache filled. This is only done for plain and US English, on which
//! every provider agrees.

use sunda_runtime::object::new_instance;
use sunda_runtime::{Handle, Throws, class, field, method, optional_field, vm};

const FORMATTER: &str = "java/util/Formatter";
const SYMBOLS: &str = "java/text/DecimalFormatSymbols";
const LOCALE: &str = "java/util/Locale";

/// All that `Formatter` reads of its symbols, but for their locale.
fn symbol_offsets() -> [u32; 4] {
    [
        field!(SYMBOLS, "zeroDigit"),
        field!(SYMBOLS, "decimalSeparator"),
        field!(SYMBOLS, "groupingSeparator"),
        field!(SYMBOLS, "minusSign"),
    ]
}

/// The symbols that `Formatter` has cached, one character each, or nothing.
pub(super) fn cached() -> String {
    let symbols = optional_field!(FORMATTER, "DFS").and_then(|cache| class!(FORMATTER).mirror().get_object(cache));
    symbols
        .map(|symbols| String::from_utf16_lossy(&symbol_offsets().map(|offset| symbols.get(offset))))
        .unwrap_or_default()
}

/// Fills the cache with what [`cached`] gave under the default locale, and says whether it could.
pub(super) fn fill_cache(characters: &str) -> Throws<bool> {
    let locale = method!(LOCALE, "getDefault", "()Ljava/util/Locale;").call_static(&[])?;
    let name = method!(LOCALE, "toString", "()Ljava/lang/String;").call(&[locale])?.object().map(Handle::to_text);
    let is_chosen = |(key, _): &(String, String)| {
        key == "java.locale.providers" || (key.starts_with("user.") && key.ends_with(".format"))
    };
    if characters.is_empty()
        || !matches!(name.as_deref(), Some("en" | "en_US"))
        || vm().options.properties.iter().any(is_chosen)
    {
        return Ok(false);
    }
    [class!(SYMBOLS), class!(FORMATTER)].into_iter().try_for_each(|class| class.initialize())?;
    let symbols = new_instance(class!(SYMBOLS))?;
    symbols.set_object(field!(SYMBOLS, "locale"), locale.object());
    symbol_offsets().into_iter().zip(characters.encode_utf16()).for_each(|(offset, unit)| symbols.set(offset, unit));
    class!(FORMATTER).mirror().set_object(field!(FORMATTER, "DFS"), symbols);
    Ok(true)
}
