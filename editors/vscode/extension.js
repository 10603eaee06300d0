const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  const command = vscode.workspace.getConfiguration("acl").get("command");
  const documentSelector = ["acl", "qsl"].map((language) => ({ language, scheme: "file" }));
  client = new LanguageClient("acl", "ACL and QSL", { command, args: ["lsp"] }, { documentSelector });
  return client.start();
};

exports.deactivate = () => client?.stop();
