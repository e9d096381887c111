package simulator

import "maps"

// PauseReplication keeps a slave from copying messages, which it otherwise does at once.
// Its promotion ends the pause.
func (r *Replica) PauseReplication() {
	defer r.cluster.lock()()
	r.paused = true
}

// ResumeReplication lets a slave catch up.
func (r *Replica) ResumeReplication() {
	defer r.cluster.lock()()
	r.paused = false
	r.broker.replicate()
}

// SyncMetadata has a slave copy its master's topics, groups and offsets, if both can.
func (r *Replica) SyncMetadata() {
	defer r.cluster.lock()()
	r.syncMetadata()
}

func (r *Replica) syncMetadata() {
	if master := r.broker.master; r.awake() && !r.leads && !r.isolated && master.awake() {
		r.copyMetadata(master)
	}
}

// SyncMetadataFrom copies from any replica, whatever the roles. A real one does so when a
// master that froze answers its request after a failover.
func (r *Replica) SyncMetadataFrom(source *Replica) {
	defer r.cluster.lock()()
	if r.process != nil && r != source {
		r.copyMetadata(source)
	}
}

// copyMetadata replaces the tables, but only the rows of offsets that the source has. So a
// deleted topic's offsets stay, as do its queues.
func (r *Replica) copyMetadata(source *Replica) {
	if r.topics.version != source.topics.version {
		r.topics.version, r.topics.configs = source.topics.version, maps.Clone(source.topics.configs)
		r.register()
	}
	if r.groups.version != source.groups.version {
		r.groups = groupTable{version: source.groups.version, configs: maps.Clone(source.groups.configs)}
	}
	rows := map[OffsetKey]bool{}
	for key := range source.offsets {
		rows[key.row()] = true
	}
	maps.DeleteFunc(r.offsets, func(key OffsetKey, _ int64) bool { return rows[key.row()] })
	maps.Copy(r.offsets, source.offsets)
	r.flush()
}
