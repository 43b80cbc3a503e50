// Asks ragsnap about each of this process's TCP connections, and does as told.
// proxy/intercept/hooked.py describes the conversation.
"use strict";

const net = require("net");

const LOOPBACK = ["127.0.0.1", "::1", "localhost"];
const usual = net.Socket.prototype.connect;
const proxy = process.env.RAGSNAP_HOOK && new URL(process.env.RAGSNAP_HOOK);
const named = new Set(); // places that need no second mention

function ask(question, then) {
  const login = decodeURIComponent(`${proxy.username}:${proxy.password}`);
  const line = usual.call(new net.Socket(), { host: "127.0.0.1", port: Number(proxy.port) });
  let received = "";
  line.write(`HOOK ${JSON.stringify({ ...question, pid: process.pid, login })}\r\n\r\n`);
  line.on("data", (piece) => (received += piece));
  line.on("error", () => (received = ""));
  line.on("close", () => {
    const isLocal = LOOPBACK.includes(question.host);
    const gone = isLocal ? {} : { refused: "the proxy of this run has stopped." };
    then(received ? JSON.parse(received) : gone);
  });
}

function connect(...given) {
  // `net.connect` passes its arguments as one array, already in order.
  const [options, listener] = Array.isArray(given[0]) ? given[0] : net._normalizeArgs(given);
  const host = options.host || "localhost";
  const port = Number(options.port);
  const isProxy = port === Number(proxy.port) && LOOPBACK.includes(host);
  if (options.path || !(port > 0 && port < 65536) || isProxy) return usual.apply(this, given);

  if (this.destroyed) {
    // A socket that is used again is revived as `connect` itself would.
    this._undestroy();
    this._handle = this._peername = this._sockname = null;
  }
  this.connecting = true; // so that writes wait
  if (listener) this.once("connect", listener);
  const web = "_agentKey" in options; // from `https`, whose handshake does not say so
  ask({ about: "connection", host, port, web }, (answer) => {
    if (this.destroyed) return;
    if (answer.refused) {
      const error = new Error(`ragsnap: ${answer.refused}`);
      this.destroy(Object.assign(error, { code: "ECONNREFUSED" }));
      return;
    }
    if (answer.mention && !named.has(`${host}:${port}`)) {
      this.once("connect", () => {
        named.add(`${host}:${port}`);
        ask({ about: "connected", host, port, address: this.remoteAddress }, () => {});
      });
    }
    const door = { host: "127.0.0.1", port: answer.door, family: 4, localAddress: undefined };
    try {
      usual.call(this, answer.door ? { ...options, ...door } : options);
    } catch (error) {
      this.destroy(error);
    }
  });
  return this;
}

if (proxy) net.Socket.prototype.connect = connect;
