fn main() {
    println!("cargo::rerun-if-changed=../request.c");
    println!("cargo::rerun-if-changed=../header.c");
    println!("cargo::rerun-if-changed=../http.h");
    cc::Build::new().files(["../request.c", "../header.c"]).compile("protocol");
}
