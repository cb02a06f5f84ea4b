// node analysis.js PACKAGE TRANSPORT: makes the calls on stdin, and prints the results.
import { text } from 'node:stream/consumers';

const [name, transport] = process.argv.slice(2);
const { calls, url, token, command } = JSON.parse(await text(process.stdin));
const entries = {
  client: ['', '/stdio'],
  sdk: ['/client/index.js', '/client/stdio.js', '/client/streamableHttp.js']
}[name];
const modules = await Promise.all(entries.map(e => import(`@modelcontextprotocol/${name}${e}`)));
const sdk = Object.assign({}, ...modules);

const options = name === 'client' ? { versionNegotiation: { mode: 'auto' } } : {};
const client = new sdk.Client({ name: 'tests', version: '1' }, options);
await client.connect(
  transport === 'http'
    ? new sdk.StreamableHTTPClientTransport(new URL(url), {
        requestInit: { headers: { Authorization: `token ${token}` } }
      })
    : new sdk.StdioClientTransport({ command: command[0], args: command.slice(1), env: process.env })
);
const { tools } = await client.listTools();
const results = [];
for (const call of calls) {
  results.push(await client.callTool(call));
}
console.log(JSON.stringify({ tools, results }));
await client.close();
