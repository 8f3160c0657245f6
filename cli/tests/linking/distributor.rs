//! Backends on other machines. The oracles are a local link, and the JSON that lld writes.

use std::fs;
use std::process::Command;

use serde_json::Value;
use thindb_testkit::tools::{self, CLANG};

use crate::build::{Build, fail, files_in, succeed};
use crate::worker::Worker;

const THINDB: &str = env!("CARGO_BIN_EXE_thindb");
/// Runs each job in a folder that has only the declared inputs, and takes only the declared outputs from it.
const ENGINE: &str = r#"set -e
    cp "$1" jobs.json
    jq -r '.common as $common | .jobs[] | @sh "
        room=$(mktemp -d)/a/b; mkdir -p $room; here=$PWD
        for file in \($common.inputs + .inputs); do install -D \"$file\" \"$room/$file\"; done
        cd $room; \($common.args + .args)
        for file in \(.outputs); do cp \"$file\" \"$here/$file\"; done
        cd $here; rm -r ${room%/a/b}"' "$1" | sh -e"#;
const THROUGH_ENGINE: &str = "-fthinlto-distributor=engine";

fn with_engine(afterwards: &str) -> Build {
    let build = Build::simple();
    build.script("engine", &format!("{ENGINE}\n{afterwards}"));
    build
}

fn take_jobs(build: &Build) -> Value {
    let jobs = serde_json::from_slice(&build.read("jobs.json")).unwrap();
    fs::remove_file(build.path().join("jobs.json")).unwrap();
    jobs
}

fn over_ssh(build: &Build, worker: &Worker, hosts: &str, arguments: &str) -> Command {
    let mut linker = build.linker(arguments);
    linker.arg(format!("-fthinlto-distributor={THINDB}"));
    linker.arg(format!("-Xthinlto-distributor=distribute,--ssh={},{hosts}", worker.ssh()));
    linker
}

#[test]
fn the_json_has_the_shape_of_llds() {
    let build = with_engine("");
    let arguments = format!("main.o value.o {THROUGH_ENGINE}");
    build.link(&arguments);
    let ours = take_jobs(&build);
    succeed(&mut build.lld_linker(&arguments));
    let llds = take_jobs(&build);

    let shape = |batch: &Value| {
        let keys = |object: &Value| object.as_object().unwrap().keys().cloned().collect::<Vec<_>>();
        let jobs = batch["jobs"].as_array().unwrap().iter().map(|job| {
            let (arguments, inputs) = (job["args"].as_array().unwrap(), job["inputs"].as_array().unwrap());
            assert!(arguments.contains(&inputs[0]), "{job}");
            assert!(arguments.contains(&format!("-fthinlto-index={}", inputs[1].as_str().unwrap()).into()));
            assert!(arguments.ends_with(&["-o".into(), job["outputs"][0].clone()]), "{job}");
            (inputs.len(), keys(job))
        });
        let mut jobs: Vec<_> = jobs.collect();
        jobs.sort();
        (keys(batch), keys(&batch["common"]), batch["common"]["args"][0].clone(), jobs)
    };
    assert_eq!(shape(&ours), shape(&llds));
}

#[test]
fn only_misses_are_sent_and_the_binary_is_the_local_one() {
    let build = with_engine("");
    let local = format!("main.o value.o {}", build.bystanders(1));
    let distributed = format!("{local} {THROUGH_ENGINE}");
    build.link(&distributed);
    assert_eq!((take_jobs(&build)["jobs"].as_array().unwrap().len(), build.counts()), (3, [3, 0]));

    build.set_value(2);
    build.link(&distributed);
    assert_eq!((take_jobs(&build)["jobs"].as_array().unwrap().len(), build.counts()), (2, [2, 1]));
    assert_eq!(build.output_of("app"), "2");
    assert!(build.read("app") == build.cold_link(&local));
    assert_eq!(build.json("verify")["compared_binary"], true);

    for arguments in [&local, &distributed] {
        build.link(arguments);
        assert_eq!(build.counts(), [0, 3]);
    }
    assert!(!build.path().join("jobs.json").exists());
}

#[test]
fn profiles_side_outputs_and_two_step_backends_travel() {
    let build = with_engine("");
    build.write("samples.txt", "main:100:10\n 0: 10\n");
    build.write("blob.bin", "data");
    build.source_with("debug.c", "__attribute__((used)) int debugged(void) { return 3; }", "-flto=thin -g");
    build.source("blob.c", r#"__asm__(".globl blob\n.section .rodata\nblob: .incbin \"blob.bin\"");"#);
    build.source_with("full.c", "__attribute__((used)) int full(void) { return 4; }", "-flto=full");
    let stay_here = "blob.o full.o";
    for (options, backends) in [
        (&*format!("{stay_here} -fprofile-sample-use=samples.txt -fsave-optimization-record"), 4),
        ("-O1", 3),
    ] {
        let local = format!("main.o value.o debug.o {options} -Wl,--plugin-opt=dwo_dir=dwo");
        build.link(&format!("{local} {THROUGH_ENGINE}"));
        assert_eq!(take_jobs(&build)["jobs"].as_array().unwrap().len(), 3);
        let distributed = (build.read("app"), build.read("dwo/3.dwo"));
        build.text("gc --all");
        build.link(&local);
        assert_eq!(build.counts(), [backends, 0]);
        assert!(distributed == (build.read("app"), build.read("dwo/3.dwo")), "{options}");
    }
}

#[test]
fn the_remote_compiler_and_its_arguments_are_used_and_keyed() {
    let build = with_engine("");
    let compiler = build.script("toolbox", &format!("[ \"$1\" = clang ] && shift && exec {CLANG} \"$@\""));
    let mut arguments = format!("main.o value.o {THROUGH_ENGINE}");
    build.link(&arguments);
    for (more, reason) in [
        (
            format!("--thinlto-remote-compiler={compiler},--thinlto-remote-compiler-prepend-arg=clang"),
            "compiler",
        ),
        ("--thinlto-remote-compiler-arg=-Rpass=inline".into(), "options"),
    ] {
        arguments += &format!(" -Wl,{more}");
        let printed = build.link(&arguments);
        assert_eq!(printed.contains("'value' inlined into 'main'"), reason == "options", "{printed}");
        assert_eq!(take_jobs(&build)["common"]["args"].as_array().unwrap()[..2], [&compiler, "clang"]);
        assert_eq!(build.json("why-rebuilt")["rebuilt"][0]["reasons"][0]["part"], reason);
    }
    let refusal =
        fail(&mut build.linker(&format!("{arguments} -Wl,--thinlto-remote-compiler-arg=-save-temps")));
    assert!(refusal.contains("only lld's own backends can honour"), "{refusal}");
}

#[test]
fn a_bad_result_is_an_error_and_is_not_cached() {
    let build = Build::simple();
    let each = |command| format!("jq -r '.jobs[].outputs[0]' \"$1\" | xargs {command}");
    for (afterwards, message) in [
        (
            "echo the farm is down >&2; exit 3".into(),
            "the farm is down\nthindb: error: the distributor engine failed",
        ),
        (each("rm"), "wrote no object"),
        (each("truncate --size=0"), "wrote no object"),
        (each("truncate --size=-1"), "wrote a damaged object"),
    ] {
        build.script("engine", &format!("{ENGINE}\n{afterwards}"));
        let printed = fail(&mut build.linker(&format!("main.o value.o {THROUGH_ENGINE}")));
        assert!(printed.contains(message), "{printed}");
        assert!(build.cached_objects().is_empty() && !build.path().join("app").exists(), "{afterwards}");
    }
    let printed = fail(&mut build.linker("main.o value.o -fthinlto-distributor=no-such-engine"));
    assert!(printed.contains("cannot run no-such-engine"), "{printed}");
}

#[test]
fn a_worker_without_the_build_folder_builds_the_local_binary_while_another_is_down() {
    let mut build = Build::simple();
    // Text to a shell, to parallel and to rsync. From the link's folder, the way to it starts with `..`.
    build.thindb.database = build.path().join("état $(id) {} 'a\" *");
    let worker = Worker::start(&build);
    let listing = format!("{} worker ls -A {}", worker.ssh(), build.path().display());
    assert_eq!(tools::run(build.command("sh").args(["-c", &listing])).unwrap(), "");

    build.write("out/.keep", "");
    let mut linker = over_ssh(&build, &worker, "1/broken,1/worker", "../main.o ../value.o");
    succeed(linker.current_dir(build.path().join("out")));
    assert_eq!((build.output_of("out/app"), build.counts()), ("1".into(), [2, 0]));
    assert!(build.read("out/app") == build.cold_link("main.o value.o"));
    assert!(files_in(&worker.home.path().join(".parallel/tmp")).is_empty());
}

#[test]
fn unfit_workers_fail_the_link() {
    let build = Build::simple();
    let worker = Worker::start(&build);
    let printed = fail(&mut over_ssh(&build, &worker, "--attempts=1,1/broken", "main.o value.o"));
    assert!(printed.contains("no worker could be reached"), "{printed}");

    let compiler = worker.home.path().join("clang");
    let script = build
        .script("clang", &format!("[ -z \"$SSH_CLIENT\" ] && exec {CLANG} \"$@\"; exec clang-19 \"$@\""));
    build.run("cp", &format!("{script} {}", compiler.display()));
    let arguments = format!("main.o value.o -Wl,--thinlto-remote-compiler={}", compiler.display());
    let printed = fail(&mut over_ssh(&build, &worker, "--attempts=1,1/worker", &arguments));
    assert!(printed.contains("clang version 19") && printed.contains("the link needs"), "{printed}");
    assert!(build.cached_objects().is_empty());
}

#[test]
fn the_ssh_distributor_serves_lld_too() {
    let build = Build::simple();
    build.set("HOME", build.path().display().to_string());
    let distributed = format!("-fthinlto-distributor={THINDB} -Xthinlto-distributor=distribute,2/:");
    succeed(&mut build.lld_linker(&format!("main.o value.o {distributed}")));
    assert_eq!(build.output_of("by-lld"), "1");
    let printed =
        fail(&mut build.lld_linker(&format!("{}/main.o value.o {distributed}", build.path().display())));
    assert!(printed.contains("main.o is an absolute path"), "{printed}");
}
