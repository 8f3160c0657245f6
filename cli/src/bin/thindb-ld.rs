fn main() -> std::process::ExitCode {
    thindb::linker_main()
}
