// Points the Chromium that Playwright launches at ragsnap. Playwright runs on Node in every language.
//
// Chromium reads no file of roots, reads HTTPS_PROXY only on Linux, and drops that URL's user name,
// which names the run. So it gets our server keys' hashes, and a relay that adds the name.
"use strict";

const { ChildProcess } = require("node:child_process");
const Module = require("node:module");

let relay;

function startRelay(proxyUrl) {
  const http = require("node:http");
  const net = require("node:net");
  const { hostname: host, port, username, password } = new URL(proxyUrl);
  const login = `Basic ${Buffer.from(decodeURIComponent(`${username}:${password}`)).toString("base64")}`;
  const agent = new http.Agent();

  const server = http.createServer((request, reply) => {
    const headers = [...request.rawHeaders, "Proxy-Authorization", login];
    const options = { host, port, agent, headers, method: request.method, path: request.url };
    const onward = http.request(options, (answer) => {
      reply.writeHead(answer.statusCode, answer.rawHeaders);
      answer.on("error", () => reply.destroy()).pipe(reply);
    });
    reply.on("close", () => onward.destroy());
    request.pipe(onward.on("error", () => reply.destroy()));
  });
  server.on("connect", (request, client, early) => {
    const onward = net.connect(port, host);
    // A script may give the browser another name, and ragsnap must still know it for one.
    onward.write(
      `CONNECT ${request.url} HTTP/1.1\r\nUser-Agent: Chrome/0\r\nProxy-Authorization: ${login}\r\n\r\n`,
    );
    onward.write(early);
    client.on("error", () => onward.destroy()).pipe(onward);
    onward.on("error", () => client.destroy()).pipe(client);
  });
  return server.listen(0, "127.0.0.1").unref();
}

function withFlags(args) {
  const file = process.env.NODE_EXTRA_CA_CERTS;
  const trusted = file ? require("node:fs").readFileSync(file, "utf8") : "";
  const keys = [...trusted.matchAll(/^# ragsnap server key: (\S+)$/gm)].map((match) => match[1]);
  const flags = [`--ignore-certificate-errors-spki-list=${keys.join(",")}`];
  if (relay?.address() && !args.some((each) => each.startsWith("--proxy-server"))) {
    flags.push(`--proxy-server=127.0.0.1:${relay.address().port}`, "--proxy-bypass-list=<-loopback>");
  }
  return [args[0], ...flags, ...args.slice(1)];
}

// A launch cannot wait for a port, so the relay starts when Playwright is loaded.
const load = Module._load;
Module._load = function (request, parent) {
  if (!relay && process.env.HTTPS_PROXY && /playwright/.test(parent?.filename ?? "")) {
    relay = startRelay(process.env.HTTPS_PROXY);
  }
  return load.apply(this, arguments);
};

const spawn = ChildProcess.prototype.spawn;
ChildProcess.prototype.spawn = function (options) {
  const args = (options.args ?? []).map(String);
  if (args.some((each) => each.startsWith("--remote-debugging-"))) {
    options.args = withFlags(args);
  }
  return spawn.call(this, options);
};
