// Runs `thindb lsp`, and starts it again when its settings change.

import { commands, type ExtensionContext, window, workspace } from "vscode";
import { LanguageClient } from "vscode-languageclient/node";

const LANGUAGES = ["c", "cpp", "rust"];

let client: LanguageClient | undefined;
let latestRestart = Promise.resolve();

export async function activate(context: ExtensionContext): Promise<void> {
  context.subscriptions.push(
    commands.registerCommand("thindb.restart", restart),
    workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("thindb") && restart()),
  );
  await restart();
}

export async function deactivate(): Promise<void> {
  if (client?.isRunning()) await client.dispose();
}

/** One at a time, since a client that is still starting cannot be stopped. */
function restart(): Promise<void> {
  latestRestart = latestRestart.then(replaceClient, replaceClient);
  return latestRestart;
}

async function replaceClient(): Promise<void> {
  await deactivate();
  const settings = workspace.getConfiguration("thindb");
  const [command, folder] = [settings.get("path", "thindb"), settings.get("folder", "")];
  const args = ["lsp", ...settings.get<string[]>("arguments", [])];
  const env = folder ? { ...process.env, THINDB_DIR: folder } : process.env;
  const documentSelector = LANGUAGES.map((language) => ({ scheme: "file", language }));
  client = new LanguageClient("thindb", { command, args, options: { env } }, { documentSelector });
  try {
    await client.start();
  } catch {
    void window.showErrorMessage("Cannot start thindb. Install it, or name it in the setting thindb.path.");
  }
}
