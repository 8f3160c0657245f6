//! Another machine, as far as one test can have it: an sshd on loopback to which the build folder looks empty.

use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::OwnedFd;
use std::process::Command;
use std::thread;

use thindb_testkit::Project;

use crate::build::Build;

const SSHD: &str = "/usr/sbin/sshd";

/// It answers as the host `worker`. The host `broken` hangs up on every connection.
pub struct Worker {
    pub home: Project,
}

impl Worker {
    pub fn start(build: &Build) -> Self {
        let home = Project::new();
        for key in ["host_key", "user_key"] {
            assert!(
                home.command("ssh-keygen")
                    .args(["-qt", "ed25519", "-N", "", "-f", key])
                    .status()
                    .unwrap()
                    .success()
            );
        }
        let (folder, hidden) = (home.path().display(), build.path().display());
        home.write(
            "login",
            format!("mount -t tmpfs none {hidden} && cd {folder} && eval \"$SSH_ORIGINAL_COMMAND\""),
        );
        home.write(
            "sshd_config",
            format!(
                "HostKey {folder}/host_key\nAuthorizedKeysFile {folder}/user_key.pub\nStrictModes no\n\
                 PasswordAuthentication no\nKexAlgorithms curve25519-sha256\nSetEnv HOME={folder}\n\
                 ForceCommand unshare --map-root-user --mount sh {folder}/login\n"
            ),
        );
        if rustix::process::geteuid().is_root() {
            // Only then does sshd separate privileges, in a folder that its service would have made.
            fs::create_dir_all("/run/sshd").unwrap();
        }

        // One sshd for each connection, so that the port is this test's from the start and nothing is left running.
        let configuration = home.path().join("sshd_config");
        let port = listen(move |connection| {
            let mut sshd = Command::new(SSHD);
            sshd.args(["-i", "-f"])
                .arg(&configuration)
                .stdin(connection.try_clone().unwrap())
                .stdout(connection);
            let mut sshd = sshd.spawn().expect("testkit/run-tests installs sshd");
            thread::spawn(move || sshd.wait());
        });
        home.write("known_hosts", [&b"worker "[..], &home.read("host_key.pub")].concat());
        home.write(
            "ssh_config",
            format!(
                "HostName 127.0.0.1\nHostKeyAlias worker\nUserKnownHostsFile {folder}/known_hosts\n\
                 IdentityFile {folder}/user_key\nIdentitiesOnly yes\nIdentityAgent none\nBatchMode yes\n\
                 Host worker\nPort {port}\nHost broken\nPort {}\n",
                listen(drop)
            ),
        );
        // GNU parallel keeps notes there.
        build.set("HOME", hidden.to_string());
        Self { home }
    }

    pub fn ssh(&self) -> String {
        format!("ssh -F {}/ssh_config", self.home.path().display())
    }
}

/// Returns the port.
fn listen(serve: impl Fn(OwnedFd) + Send + 'static) -> u16 {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || listener.incoming().flatten().for_each(|connection| serve(connection.into())));
    port
}
