import { h } from '../dom.js';
import { watchCluster } from '../feed.js';
import { number } from '../format.js';
import { badge, card, code, figures, heading, loaded, muted, notice, prose } from '../parts.js';
import { table } from '../table.js';

/** A node that stops answering gives no address, yet the browser may still reach it. @type {Map<string, string>} */
const lastAddresses = new Map();

/** @param {Api.Node[]} nodes */
export function rememberAddresses(nodes) {
  for (const node of nodes) if (node.httpAddress) lastAddresses.set(node.id, node.httpAddress);
}

/** Links to a node's own console, if its address is known. @param {Api.Node} node @param {string} [text] */
export function consoleLink(node, text, hash = '') {
  const address = lastAddresses.get(node.id);
  return address === undefined ? null : h('a', { href: `${location.protocol}//${address}/${hash}` }, text ?? address);
}

/** @type {Record<string, import('../parts.js').Tone>} */
const ROLE_TONES = { leader: 'good', candidate: 'warn', learner: 'info', unreachable: 'bad' };

/** @param {Api.Node} node */
const answers = (node) => node.role !== 'unreachable';

export function clusterView() {
  /** @param {(node: Api.Node) => Api.Int64} value */
  const reported = (value) => (/** @type {Api.Node} */ node) => (answers(node) ? number(value(node)) : muted('unknown'));
  const nodes = table({
    label: 'Nodes',
    key: (/** @type {Api.Node} */ node) => node.id,
    columns: [
      { title: 'Node', cell: (node) => h('strong', {}, node.id) },
      { title: 'Role', cell: (node) => [badge(ROLE_TONES[node.role] ?? 'plain', node.role), ' ', node.draining && badge('warn', 'draining')] },
      { title: 'Term', numeric: true, cell: reported((node) => node.term) },
      { title: 'Applied index', numeric: true, cell: reported((node) => node.appliedIndex) },
      { title: 'Entries behind', numeric: true, cell: reported((node) => node.lag) },
      { title: 'Clients', cell: (node) => code(node.clientAddress) },
      { title: 'Peers', cell: (node) => code(node.peerAddress) },
      { title: 'Console', cell: (node) => code(consoleLink(node)) },
      { title: 'Version', cell: (node) => node.version },
    ],
  });

  /** @param {Api.Cluster} cluster */
  function show(cluster) {
    const answering = cluster.nodes.filter(answers);
    return [
      figures({
        Leader: cluster.leader || 'none',
        'Nodes answering': `${answering.length} of ${cluster.nodes.length}`,
        'Voters needed': Math.floor(cluster.nodes.filter((node) => node.voter).length / 2) + 1,
        'Replication lag, in entries': number(Math.max(0, ...answering.map((node) => Number(node.lag)))),
      }),
      cluster.problems.map((problem) => notice('warn', prose(problem))),
      card('Nodes', nodes(cluster.nodes)),
    ];
  }

  return () => {
    const feed = watchCluster();
    // This view needs no leader, so it is stale only when the node itself is silent.
    return [heading('Cluster', feed.data && [code(feed.data.id), `, as ${feed.data.node} sees it`]), loaded(feed, show, Boolean(feed.error))];
  };
}
