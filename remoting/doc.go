// Package remoting speaks Apache RocketMQ's remoting protocol. It owns frames,
// connections and codes. It knows nothing of what a request means, and leaves
// bodies to package fastjson. Learn [Command] and [Conn] first; a [Server] is a
// listener that makes Conns.
//
// It promises that:
//   - either end may call the other, and replies may come in any order;
//   - a slow, stuck or malformed peer loses its own connection and delays no other;
//   - every queue, table and wait is bounded, and an announced length is never
//     trusted with memory;
//   - connections that share a [Budget] are bounded in total as well.
package remoting
