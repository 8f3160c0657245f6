//! `http.c` in Rust, on top of the same C.

use std::ffi::{CString, c_char, c_int, c_uint, c_ulong};
use std::mem::MaybeUninit;
use std::process::ExitCode;

#[repr(C)]
struct Request {
    name: *const c_char,
    name_length: c_uint,
    value: c_ulong,
}

unsafe extern "C" {
    fn read_request(line: *const c_char, request: *mut Request) -> c_int;
}

fn main() -> ExitCode {
    let line = CString::new(std::env::args().nth(1).unwrap_or_default()).expect("an argument has no NUL");
    let mut request = MaybeUninit::uninit();
    // SAFETY: the line ends in a NUL, and the request is only written.
    let is_valid = unsafe { read_request(line.as_ptr(), request.as_mut_ptr()) } != 0;
    ExitCode::from(if is_valid { 0 } else { 1 })
}
