// Prints TypeScript declarations for docs/openapi.json, so that the type check fails
// when the console and the API disagree.

import { readFileSync } from 'node:fs';

const { schemas } = JSON.parse(readFileSync(new URL('../../docs/openapi.json', import.meta.url), 'utf8')).components;

// The console reads these as strings when they are too long for a double.
const WIDE = new Set(['offset', 'old', 'new', 'stored', 'start', 'end', 'lag', 'replayed', 'skipped']);

// The document gives nested types no names.
const NESTED = {
  Node: 'Cluster.nodes', Topic: 'Topics.topics', GroupSummary: 'Groups.groups', Member: 'Group.members', QueueOffset: 'Group.offsets',
  QueueReport: 'Diagnosis.queues', Record: 'History.records', Move: 'Change.moves', ConfigChange: 'Change.configs',
  ClientMove: 'Change.clients', Broker: 'Brokers.brokers', Delivery: 'Brokers.pending', Difference: 'Drift.differences',
  Finding: 'Diagnosis.findings', Progress: 'Group.progress', TimelinePoint: 'Timeline.points', Disagreement: 'Drift.disagreements',
  QueueRange: 'TopicDescription.queues', TopicReader: 'TopicDescription.groups', DeadLetter: 'DeadLetters.letters', DeadLetterCount: 'DeadLetterGroups.groups',
};

function typeOf(schema, name) {
  const types = [schema?.type ?? 'unknown'].flat();
  if (types.length > 2) return 'unknown'; // Any JSON value.
  if (types.includes('array')) return `(${typeOf(schema.items)})[]`;
  return types.map((type) => {
    if (type === 'integer') return WIDE.has(name) ? 'Int64' : 'number';
    if (type !== 'object') return type;
    if (!schema.properties) return `{[name: string]: ${typeOf(schema.additionalProperties)}}`;
    const fields = Object.entries(schema.properties).map(([key, value]) => `${key}${schema.required?.includes(key) ? '' : '?'}: ${typeOf(value, key)}`);
    return `{${fields.join('; ')}}`;
  }).join(' | ');
}

console.log('declare namespace Api {');
console.log('type Int64 = number | string;');
console.log('type Totals = Change["totals"];');
console.log('type Pause = NonNullable<Group["paused"]>;');
console.log('type Queue = Omit<QueueOffset, "offset">;');
for (const [name, schema] of Object.entries(schemas)) console.log(`type ${name} = ${typeOf(schema)};`);
for (const [name, path] of Object.entries(NESTED)) console.log(`type ${name} = ${path.replace(/(\w+)\.(\w+)/, 'NonNullable<$1["$2"]>[number]')};`);
console.log('}');
