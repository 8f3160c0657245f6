//! Reads the options of LLVM itself that steer the thin link.

use bstr::ByteSlice;

use crate::ThinLinkSettings;
use crate::error::{Result, invalid, unmodelled};

/// Splits `name=value`.
pub(super) fn split(option: &[u8]) -> (&[u8], &[u8]) {
    option.split_once_str("=").unwrap_or((option, b""))
}

pub(super) fn apply(option: &[u8], settings: &mut ThinLinkSettings) -> Result<()> {
    let (name, value) = split(option);
    let value = &*value.to_str_lossy();
    match name {
        b"import-instr-limit" => settings.instruction_limit = unsigned(value)?,
        b"import-instr-evolution-factor" => settings.decay = factor(value)?,
        b"import-hot-evolution-factor" => settings.hot_decay = factor(value)?,
        b"import-cold-multiplier" => settings.cold_multiplier = factor(value)?,
        b"import-hot-multiplier" => settings.hot_multiplier = factor(value)?,
        b"import-critical-multiplier" => settings.critical_multiplier = factor(value)?,
        b"import-declaration" => settings.import_declarations = boolean(value)?,
        b"import-constants-with-refs" => settings.import_constants_with_references = boolean(value)?,
        b"compute-dead" => settings.compute_dead = boolean(value)?,
        b"propagate-attrs" => settings.propagate_variable_attributes = boolean(value)?,
        b"disable-thinlto-funcattrs" => settings.propagate_function_attributes = !boolean(value)?,
        b"enable-lto-internalization" => settings.internalize = boolean(value)?,
        b"supports-hot-cold-new" => settings.supports_hot_cold_new = boolean(value)?,
        _ => return Err(unmodelled!("this option is not modelled")),
    }
    Ok(())
}

impl ThinLinkSettings {
    /// With further options of LLVM's: bare, or as lld or a compiler driver would be given them.
    pub fn with_options(&self, options: &[String]) -> Result<Self> {
        let mut settings = self.clone();
        let words = options.iter().flat_map(|option| option.split(','));
        for word in words.filter(|word| !["Wl", "Xlinker", "mllvm"].contains(&word.trim_start_matches('-'))) {
            let bare = word.trim_start_matches('-');
            let bare = bare.strip_prefix("mllvm=").or(bare.strip_prefix("plugin-opt=")).unwrap_or(bare);
            apply(bare.trim_start_matches('-').as_bytes(), &mut settings)
                .map_err(|error| error.within(word))?;
        }
        Ok(settings)
    }
}

fn boolean(value: &str) -> Result<bool> {
    match value {
        "" | "true" | "True" | "TRUE" | "1" => Ok(true),
        "false" | "False" | "FALSE" | "0" => Ok(false),
        _ => Err(invalid!("expected true or false")),
    }
}

fn unsigned(value: &str) -> Result<u32> {
    let (digits, radix) = match value.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&value[2..], 16),
        [b'0', b'b' | b'B', ..] => (&value[2..], 2),
        [b'0', b'o', ..] => (&value[2..], 8),
        [b'0', ..] => (value, 8),
        _ => (value, 10),
    };
    let number = u32::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'));
    number.ok_or_else(|| invalid!("expected an unsigned integer"))
}

/// LLVM rounds twice, through a double. It accepts more spellings, and values whose effect C++ leaves
/// undefined.
fn factor(value: &str) -> Result<f32> {
    let factor = value.parse::<f64>().ok().map(|double| double as f32);
    let factor = factor.filter(|factor| factor.is_finite() && *factor >= 0.0);
    factor.ok_or_else(|| unmodelled!("only a non-negative decimal number is modelled"))
}
