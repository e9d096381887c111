// Runs real nodes on loopback, and consumers that speak just enough of RocketMQ's protocol.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

const PROGRAM = fileURLToPath(new URL('../../bin/gantry-node', import.meta.url));
export const PATIENCE_MS = 30_000;

/** Repeats a check until it no longer throws. */
export async function eventually(check, patienceMs = PATIENCE_MS) {
  for (const deadline = Date.now() + patienceMs; ; await sleep(50)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

// Below the ports that the system gives to outgoing connections, so that a restart finds its own free.
let nextPort = 12_000 + Math.floor(Math.random() * 7000);

async function freeAddress() {
  return eventually(async () => {
    const port = nextPort++;
    const server = createServer().listen(port, '127.0.0.1');
    await once(server, 'listening');
    await once(server.close(), 'close');
    return `127.0.0.1:${port}`;
  });
}

class GantryNode {
  log = '';

  constructor(id, clients, peer, http) {
    Object.assign(this, { id, clients, peer, http, url: `http://${http}` });
  }

  start() {
    this.process = spawn(PROGRAM, ['--id', this.id, '--listen', this.clients, '--peer-listen', this.peer, '--http-listen', this.http, ...this.flags]);
    this.exited = once(this.process, 'exit');
    for (const stream of [this.process.stdout, this.process.stderr]) stream.on('data', (text) => { this.log += text; });
  }

  async kill() {
    this.process.kill('SIGKILL');
    await this.exited;
  }

  ready() {
    return eventually(async () => assert.ok((await fetch(`${this.url}/readyz`).catch(() => null))?.ok, `${this.id} is not ready:\n${this.log}`));
  }

  /** Returns the reply's text, which keeps every digit. */
  async call(path, body, headers = {}) {
    const encoded = body?.constructor === Object ? JSON.stringify(body) : body;
    const response = await fetch(`${this.url}/v1/${path}`, { method: body ? 'POST' : 'GET', body: encoded, headers });
    const text = await response.text();
    assert.ok(response.ok, `${path}: ${text}`);
    return text;
  }

  async offsets(group) {
    return [...(await this.call(`groups/${group}`)).matchAll(/"offset":(\d+)/g)].map((match) => match[1]).join(' ');
  }

  /** Takes offsets by "topic@group", in the order of their queues. */
  importOffsets(rows, headers) {
    const table = Object.entries(rows).map(([key, offsets]) => `"${key}":{${offsets.map((offset, queue) => `${queue}:${offset}`)}}`);
    const form = new FormData();
    form.append('file', new Blob([`{"offsetTable":{${table}}}`]), 'consumerOffset.json');
    return this.call('import', form, headers);
  }
}

export async function startCluster(size, { acl } = {}) {
  const dir = mkdtempSync(join(tmpdir(), 'gantry-console-'));
  const nodes = [];
  for (let i = 1; i <= size; i++) nodes.push(new GantryNode(`n${i}`, await freeAddress(), await freeAddress(), await freeAddress()));
  const flags = ['--peers', nodes.map((node) => `${node.id}=${node.peer}`).join(), '--checkpoint-interval', '250ms'];
  if (acl) {
    writeFileSync(join(dir, 'acl.yml'), acl, { mode: 0o600 });
    flags.push('--acl-file', join(dir, 'acl.yml'));
  }
  for (const node of nodes) {
    node.flags = [...flags, '--data-dir', join(dir, node.id)];
    node.start();
  }
  const stop = async () => {
    await Promise.all(nodes.map((node) => node.kill()));
    rmSync(dir, { recursive: true });
  };
  try {
    await Promise.all(nodes.map((node) => node.ready()));
  } catch (error) {
    await stop();
    throw error;
  }
  return { nodes, stop };
}

const [QUERY_OFFSET, COMMIT, HEARTBEAT, RUNNING_INFO] = [14, 15, 34, 307];
const [IS_REPLY, IS_ONE_WAY] = [1, 2];

/** Joins a group, and tells the doctor that it owns these queues of the topic. */
export async function joinGroup(node, { clientId, group, topic, queues = [] }) {
  const [host, port] = node.clients.split(':');
  const socket = connect(Number(port), host);
  await once(socket, 'connect');
  socket.on('error', () => {}); // Tests kill nodes.
  const waiting = new Map();
  const held = new Map();
  let lastOpaque = 0;
  let unread = Buffer.alloc(0);

  function send(fields, body = '') {
    const header = Buffer.from(JSON.stringify({ language: 'JAVA', version: 475, flag: 0, ...fields }));
    const lengths = Buffer.alloc(8);
    lengths.writeUInt32BE(4 + header.length + Buffer.byteLength(body));
    lengths.writeUInt32BE(header.length, 4);
    socket.write(Buffer.concat([lengths, header, Buffer.from(body)]));
  }

  async function ask(code, extFields, body) {
    const opaque = ++lastOpaque;
    send({ code, opaque, extFields }, body);
    const reply = await new Promise((resolve) => waiting.set(opaque, resolve));
    assert.equal(reply.code, 0, reply.remark);
  }

  function runningInfo() {
    const table = queues.map((queueId) => `${JSON.stringify({ brokerName: 'broker-a', queueId, topic })}:${JSON.stringify({
      commitOffset: held.get(queueId) ?? -1, lastPullTimestamp: Date.now(), lastConsumeTimestamp: Date.now(),
    })}`);
    return `{"mqTable":{${table}},"properties":{}}`;
  }

  socket.on('data', (chunk) => {
    unread = Buffer.concat([unread, chunk]);
    while (unread.length >= 8 && unread.length >= 4 + unread.readUInt32BE()) {
      const { code, opaque, flag, remark } = JSON.parse(unread.subarray(8, 8 + unread.readUIntBE(5, 3)));
      unread = unread.subarray(4 + unread.readUInt32BE());
      if (flag & IS_REPLY) waiting.get(opaque)({ code, remark });
      else if (!(flag & IS_ONE_WAY)) send({ code: 0, opaque, flag: IS_REPLY }, code === RUNNING_INFO ? runningInfo() : '');
    }
  });

  await ask(HEARTBEAT, {}, JSON.stringify({
    clientID: clientId,
    consumerDataSet: [{
      groupName: group, consumeType: 'CONSUME_PASSIVELY', messageModel: 'CLUSTERING', consumeFromWhere: 'CONSUME_FROM_LAST_OFFSET',
      subscriptionDataSet: [{ topic, subString: '*', expressionType: 'TAG', subVersion: 1 }],
    }],
  }));
  // A node refuses commits from a client that has not read where an import or a reset put it.
  for (const queueId of queues) await ask(QUERY_OFFSET, { consumerGroup: group, topic, queueId: String(queueId) });
  return {
    leave: () => socket.destroy(),
    commit(queueId, offset) {
      held.set(queueId, offset);
      return ask(COMMIT, { consumerGroup: group, topic, queueId: String(queueId), commitOffset: String(offset) });
    },
  };
}
