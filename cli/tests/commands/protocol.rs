//! The socket as `docs/protocol.md` describes it to other tools.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::thread;

use serde_json::{Value, json};

use crate::build::{Build, LINK, PATIENCE, strings};

struct Tool(BufReader<UnixStream>);

impl Tool {
    fn connect(build: &Build) -> Self {
        let stream = UnixStream::connect(build.path().join(".thindb/socket")).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Self(BufReader::new(stream))
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({ "jsonrpc": "2.0", "protocol": 1, "id": 7, "method": method, "params": params }))
    }

    /// Returns the next reply.
    fn send(&mut self, text: impl ToString) -> Value {
        writeln!(self.0.get_ref(), "{}", text.to_string()).unwrap();
        self.next(|message| message.get("id").is_some())
    }

    fn next(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        (&mut self.0)
            .lines()
            .map(|line| serde_json::from_str(&line.unwrap()).unwrap())
            .find(is_wanted)
            .unwrap()
    }
}

#[test]
fn a_tool_links_asks_and_hears_of_changes() {
    let build = Build::compiled();
    build.ok("daemon start");
    let (mut tool, context) = (Tool::connect(&build), json!({ "directory": build.path() }));
    assert_eq!(tool.call("version", json!({}))["result"]["protocol"], 1);
    let arguments: Vec<&str> = LINK.split(' ').skip(1).collect();
    let linked =
        tool.call("link", json!({ "directory": build.path(), "output": "app", "arguments": arguments }));
    assert!(
        linked["result"]["indexed"].is_object() && build.path().join("main.o.thinlto.bc").exists(),
        "{linked}"
    );

    let first = tool.call("subscribe", Value::Null)["result"].clone();
    assert_eq!(tool.call("revision", json!({ "context": context }))["result"], first);
    build.set_header_size(10);
    let update = tool.next(|message| message["method"] == "updated");
    assert_eq!(update["params"]["links"], json!([build.path().join("app")]));
    assert_ne!(update["params"]["revision"], first["revision"]);

    let question = json!({ "why-imported": { "symbol": "parse_header" } });
    let answer = tool.call("ask", json!({ "context": context, "question": question }));
    assert_eq!(strings(&answer["result"]["imports"], "into"), ["main.o", "request.o"]);
}

#[test]
fn a_tool_in_a_hurry_hears_when_much_bitcode_has_been_read() {
    let build = Build::empty();
    build.large_source("main.c", "int main(void) { return 0; }\n");
    build.source("small.c", "int main(void) { return 1; }\n", "-g");
    let link = |output, input| build.ok(&format!("ld --thinlto-index-only --entry=main -o {output} {input}"));
    link("tool", "small.o");
    link("app", "main.o");
    let ask_about = |tool: &mut Tool, file| {
        let params = json!({ "context": { "directory": build.path() }, "file": file, "hurry": true });
        tool.call("marks", params)["result"].clone()
    };
    let ask = |tool: &mut Tool| ask_about(tool, "main.c");
    let mut tool = Tool::connect(&build);
    tool.call("subscribe", Value::Null);
    let pending = ask(&mut tool);
    assert_eq!((&pending["is_pending"], &pending["versions"]), (&json!(true), &json!([])));
    tool.next(|message| message["method"] == "updated");
    let marks = ask(&mut tool);
    assert_eq!(marks["is_pending"], false);
    assert_eq!(strings(&marks["versions"][0]["definitions"], "name"), ["main", "bulk"]);

    build.ok("daemon stop");
    build.ok("daemon start");
    let mut tool = Tool::connect(&build);
    assert_eq!(ask(&mut tool), marks);

    // The database drops what no link holds any more.
    link("app", "small.o");
    ask(&mut tool);
    link("app", "main.o");
    assert_eq!(ask(&mut tool)["is_pending"], true);
    let small = ask_about(&mut tool, "small.c");
    assert_eq!((&small["link_name"], &small["is_pending"]), (&json!("tool"), &json!(false)));
}

#[test]
fn mistakes_get_json_rpc_s_codes() {
    let build = Build::linked();
    let mut tool = Tool::connect(&build);
    let unknown =
        json!({ "context": { "directory": "/" }, "question": { "why-live": { "symbol": "nothing" } } });
    let replies = [
        (tool.send("{"), -32700),
        (tool.send("[]"), -32600),
        (tool.call("dance", Value::Null), -32601),
        (tool.call("ask", json!({ "context": 1 })), -32602),
        (tool.call("ask", unknown), 1),
        (tool.send(json!({ "jsonrpc": "2.0", "protocol": 2, "id": 1, "method": "version" })), 3),
    ];
    for (reply, code) in replies {
        assert_eq!(reply["error"]["code"], code, "{reply}");
    }
    let unread = tool.send(json!({ "jsonrpc": "2.0", "protocol": "2", "id": 8, "method": "stop" }));
    assert_eq!((&unread["id"], &unread["error"]["code"]), (&json!(8), &json!(-32600)));
    let after_notification = "{\"jsonrpc\": \"2.0\", \"method\": \"version\"}\n{\"jsonrpc\": \"2.0\", \"id\": 9, \"method\": \"version\"}";
    assert_eq!(tool.send(after_notification)["id"], 9);
}

#[test]
fn thindb_s_own_client_ignores_notifications_that_it_does_not_know() {
    let build = Build::linked();
    build.ok("daemon stop");
    let later_daemon = UnixListener::bind(build.path().join(".thindb/socket")).unwrap();
    let served = thread::spawn(move || {
        let mut client = Tool(BufReader::new(later_daemon.accept().unwrap().0));
        let id = client.next(|_| true)["id"].clone();
        let news = json!({ "jsonrpc": "2.0", "method": "novelty", "params": {} });
        let reply = json!({ "jsonrpc": "2.0", "id": id, "result": { "pid": 7 } });
        writeln!(client.0.get_ref(), "{news}\n{reply}").unwrap();
    });
    assert_eq!(build.json("daemon start")["pid"], 7);
    served.join().unwrap();
}
