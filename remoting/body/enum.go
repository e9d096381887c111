package body

import "slices"

// FirstVersion5 is the version ordinal of RocketMQ 5.0.0.
const FirstVersion5 = 413

// Java reads an enum word that it does not know as null, and its tools then
// fail. These functions return a word that a reader of that version knows.

// KnownLanguage returns a client's language, or OTHER.
func KnownLanguage(language string, readerVersion int32) string {
	return known(language, readerVersion, []string{
		"OTHER", "JAVA", "CPP", "DOTNET", "PYTHON", "DELPHI", "ERLANG", "RUBY", "HTTP", "GO", "PHP", "OMS", "RUST",
	}, "NODE_JS")
}

// Known returns m with RocketMQ's default in place of each unknown word.
func (m ConsumeMode) Known(readerVersion int32) ConsumeMode {
	return ConsumeMode{
		ConsumeType:  known(m.ConsumeType, readerVersion, []string{"CONSUME_PASSIVELY", "CONSUME_ACTIVELY"}, "CONSUME_POP"),
		MessageModel: known(m.MessageModel, readerVersion, []string{"CLUSTERING", Broadcasting}),
		FromWhere: known(m.FromWhere, readerVersion, []string{
			"CONSUME_FROM_LAST_OFFSET", "CONSUME_FROM_FIRST_OFFSET", "CONSUME_FROM_TIMESTAMP", "CONSUME_FROM_MIN_OFFSET",
			"CONSUME_FROM_MAX_OFFSET", "CONSUME_FROM_LAST_OFFSET_AND_FROM_MIN_WHEN_BOOT_FIRST",
		}),
	}
}

// known falls back to the first of the words that every version has.
func known(word string, readerVersion int32, always []string, sinceVersion5 ...string) string {
	if slices.Contains(always, word) || readerVersion >= FirstVersion5 && slices.Contains(sinceVersion5, word) {
		return word
	}
	return always[0]
}

// ForJava returns s as Java can read it: tag hashes of 32 bits, and a filter type.
func (s Subscription) ForJava() Subscription {
	s.TagHashes = slices.Clone(s.TagHashes)
	for i, hash := range s.TagHashes {
		s.TagHashes[i] = int64(int32(hash))
	}
	if s.ExpressionType == "" {
		s.ExpressionType = "TAG"
	}
	return s
}

// NameModes puts words in place of the ordinals that the C++ client sends, and that a broker
// reads just as well.
func (h *Heartbeat) NameModes() {
	for i := range h.Consumers {
		m := &h.Consumers[i].ConsumeMode
		m.ConsumeType = named(m.ConsumeType, "CONSUME_ACTIVELY", "CONSUME_PASSIVELY", "CONSUME_POP")
		m.MessageModel = named(m.MessageModel, Broadcasting, "CLUSTERING")
		m.FromWhere = named(m.FromWhere, "CONSUME_FROM_LAST_OFFSET", "CONSUME_FROM_LAST_OFFSET_AND_FROM_MIN_WHEN_BOOT_FIRST",
			"CONSUME_FROM_MIN_OFFSET", "CONSUME_FROM_MAX_OFFSET", "CONSUME_FROM_FIRST_OFFSET", "CONSUME_FROM_TIMESTAMP")
	}
}

func named(value string, byOrdinal ...string) string {
	if len(value) == 1 && int(value[0]-'0') < len(byOrdinal) {
		return byOrdinal[value[0]-'0']
	}
	return value
}
