// Package fastjson reads and writes JSON as fastjson, RocketMQ's Java library,
// does. Learn [Marshal] and [Unmarshal] first. A [Scanner] is for callers that
// cannot afford reflection, or that need to know where a value stands.
//
// It promises that:
//   - Marshal writes the one form that the Java and Go clients all accept;
//   - Unmarshal reads what any of them writes, with 64-bit integers exact;
//   - nesting is bounded, and a small input cannot claim much memory.
package fastjson
