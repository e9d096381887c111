package remoting

// Encoding is the serialisation of a frame's header. It has no bearing on the body.
type Encoding uint8

// The header encodings, numbered as on the wire.
const (
	JSON   Encoding = 0
	Binary Encoding = 1
)

// Field is one entry of a header's extFields.
type Field struct{ Key, Value string }

// Fields is a header's extFields in wire order. It is a slice because a request
// has about a dozen, which are cheaper to scan than to hash.
type Fields []Field

// Get returns the value of key, or "" if there is none.
func (f Fields) Get(key string) string {
	value, _ := f.Lookup(key)
	return value
}

// Lookup returns the value of key and whether it is present.
// The last of repeated keys wins, as it does in a client's map.
func (f Fields) Lookup(key string) (string, bool) {
	for i := len(f) - 1; i >= 0; i-- {
		if f[i].Key == key {
			return f[i].Value, true
		}
	}
	return "", false
}

// Command is a request or a reply. The strings of a decoded Command share one
// copy of its header, so clone any that will be kept for long.
type Command struct {
	Code Code
	// Language is the sender's enum name, such as "GO". "" is written as "JAVA".
	// A language that a binary header cannot name becomes "OTHER".
	Language string
	// Version is the ordinal of the sender's RocketMQ release.
	Version int32
	// Opaque pairs a reply with its request.
	Opaque           int32
	Response, Oneway bool
	Encoding         Encoding
	Remark           string
	Fields           Fields
	Body             []byte
}

const (
	flagResponse = 1 << 0
	flagOneway   = 1 << 1
)

func (c *Command) flags() int32 {
	var flags int32
	if c.Response {
		flags |= flagResponse
	}
	if c.Oneway {
		flags |= flagOneway
	}
	return flags
}

func (c *Command) setFlags(flags int32) {
	c.Response = flags&flagResponse != 0
	c.Oneway = flags&flagOneway != 0
}

func (c *Command) languageOrDefault() string {
	if c.Language == "" {
		return "JAVA"
	}
	return c.Language
}
