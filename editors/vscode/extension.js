const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  const command = vscode.workspace.getConfiguration("acl").get("command");
  const documentSelector = ["acl", "qsl"].map((language) => ({ language, scheme: "file" }));
  // package.json keeps the extension off until the user trusts the workspace.
  const args = ["lsp", "--run-drivers"];
  client = new LanguageClient("acl", "ACL and QSL", { command, args }, { documentSelector });
  return client.start();
};

exports.deactivate = () => client?.stop();
