#[unsafe(no_mangle)]
pub fn longest(text: &str) -> Option<String> {
    text.split_whitespace().max_by_key(|word| word.len()).map(str::to_uppercase)
}
