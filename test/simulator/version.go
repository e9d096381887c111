package simulator

// Version is the release whose behaviour a broker has.
type Version int

// The releases.
const (
	V5 Version = iota // 5.5.0
	V4                // 4.9.7
)

// String returns the release's number.
func (v Version) String() string { return byVersion(v, "4.9.7", "5.5.0") }

func (v Version) ordinal() int32 { return byVersion[int32](v, 407, 513) }

func byVersion[T any](v Version, on4, on5 T) T {
	if v == V4 {
		return on4
	}
	return on5
}
