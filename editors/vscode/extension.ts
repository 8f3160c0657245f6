// Runs `thindb lsp`, and starts it again when its settings change.

import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { commands, type ExtensionContext, type LogOutputChannel, window, workspace } from "vscode";
import { CloseAction, ErrorAction, LanguageClient } from "vscode-languageclient/node";

const LANGUAGES = ["c", "cpp", "rust"];

/** Only logs its errors, such as "write EPIPE", since `launch` shows their cause. */
class QuietClient extends LanguageClient {
  override error(message: string, data?: unknown): void {
    super.error(message, data, false);
  }
}

let client: LanguageClient | undefined;
let server: ChildProcess | undefined;
let outputChannel: LogOutputChannel;
let latestRestart = Promise.resolve();

export async function activate(context: ExtensionContext): Promise<void> {
  outputChannel = window.createOutputChannel("thindb", { log: true });
  context.subscriptions.push(
    outputChannel,
    commands.registerCommand("thindb.restart", restart),
    workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("thindb") && restart()),
  );
  await restart();
}

export async function deactivate(): Promise<void> {
  const leaving = server;
  server = undefined;
  // A busy server does not answer the request to shut down in time.
  if (client?.isRunning()) await client.dispose().catch(() => leaving?.kill());
}

/** One at a time, since a client that is still starting cannot be stopped. */
function restart(): Promise<void> {
  latestRestart = latestRestart.then(replaceClient, replaceClient);
  return latestRestart;
}

async function replaceClient(): Promise<void> {
  await deactivate();
  client = new QuietClient("thindb", launch, {
    documentSelector: LANGUAGES.map((language) => ({ scheme: "file", language })),
    outputChannel,
    initializationFailedHandler: () => false,
    errorHandler: {
      error: () => ({ action: ErrorAction.Continue }),
      closed: () => ({ action: CloseAction.DoNotRestart }),
    },
  });
  await client.start().catch(() => undefined);
}

/** Tells the user if the server cannot start, or ends without being asked to. */
async function launch(): Promise<ChildProcess> {
  const settings = workspace.getConfiguration("thindb");
  const [command, folder] = [settings.get("path", "") || "thindb", settings.get("folder", "")];
  const child = spawn(command, ["lsp", ...settings.get<string[]>("arguments", [])], {
    cwd: workspace.workspaceFolders?.find((it) => it.uri.scheme === "file")?.uri.fsPath,
    env: folder ? { ...process.env, THINDB_DIR: folder } : process.env,
  });
  try {
    await once(child, "spawn");
  } catch (error) {
    void complain(`Cannot start ${command}. Install thindb, or name it in the setting thindb.path.`);
    throw error;
  }
  let lastError: string | undefined;
  child.stderr.on("data", (text: Buffer) => {
    lastError = /^(?:thindb: )?error: (.*)/m.exec(text.toString())?.[1] ?? lastError;
  });
  child.on("close", (status, signal) => {
    if (child === server) void complain(`thindb lsp has ended: ${lastError ?? signal ?? `status ${status}`}`);
  });
  server = child;
  return child;
}

async function complain(message: string): Promise<void> {
  const choice = await window.showErrorMessage(message, "Restart", "Show Output");
  if (choice === "Restart") await restart();
  if (choice === "Show Output") outputChannel.show();
}
