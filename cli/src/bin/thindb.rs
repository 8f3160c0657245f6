fn main() -> std::process::ExitCode {
    thindb::main()
}
