package offsetfile

import (
	"strings"

	"github.com/gantrymq/gantry/internal/files/textfile"
)

// readJSON takes records one after another, in an array, under "offsets", or as a client keeps them.
func readJSON(file *textfile.File, l *list) error {
	roots, err := file.JSONSequence()
	if err != nil {
		return err
	}
	for _, root := range roots {
		if err := l.addRoot(root); err != nil {
			return err
		}
	}
	return nil
}

// addRoot ignores the name beside a group's offsets: giving one group the
// position of another is a reason to use a file.
func (l *list) addRoot(root textfile.Value) error {
	if root.IsArray() {
		return l.addArray(root)
	}
	wraps, described := false, false
	for key, value := range root.Members() {
		switch lettersOf(key.Text()) {
		case "offsettable":
			return l.addClientTable(key, value)
		case "members":
			described = true
		case "offsets":
			if !value.IsArray() && !value.IsNull() {
				return value.Errorf("offsets must be an array")
			}
			if wraps {
				return key.Errorf("the file is ambiguous: it has a second list of offsets")
			}
			wraps = true
			if err := l.addArray(value); err != nil {
				return err
			}
		}
	}
	if wraps {
		l.saved = l.saved || described
		return nil
	}
	return l.addObject(root)
}

// addClientTable reads a broadcasting client's offsets.json. Its keys are queues: objects from Java,
// and from Go strings that hold them.
func (l *list) addClientTable(name, table textfile.Value) error {
	l.saved = true
	for key, offset := range table.Members() {
		if !strings.HasPrefix(key.Text(), "{") {
			return name.Errorf("this is a broker's file, which gantryctl import takes")
		}
		queue := key
		if !key.IsObject() {
			var err error
			if queue, err = (&textfile.File{Name: key.Place() + ", in the key", Text: key.Text()}).JSON(); err != nil {
				return err
			}
		}
		if offset.Text() == "-1" { // The client has yet to find its place there.
			continue
		}
		if err := l.addFields(queue, record{offsetField: {text: offset.Text(), place: offset}}); err != nil {
			return err
		}
	}
	return nil
}

func (l *list) addArray(array textfile.Value) error {
	for element := range array.Elements() {
		if err := l.addObject(element); err != nil {
			return err
		}
	}
	return nil
}

func (l *list) addObject(object textfile.Value) error { return l.addFields(object, record{}) }

// addFields completes a record from an object.
func (l *list) addFields(object textfile.Value, r record) error {
	var fallback cell
	for key, value := range object.Members() {
		f, known := fieldNamed(key.Text())
		switch {
		case isFallback(key.Text()):
			fallback = cell{text: value.Text(), place: value}
		case !known || value.IsNull():
		case value.IsObject() || value.IsArray():
			return value.Errorf("the %s must be a single value, not %.40s", f, value.Compact())
		case r[f].place != nil && r[f].text != value.Text():
			return key.Errorf("the %s is ambiguous: it is given as both %.40q and %.40q", f, r[f].text, value.Text())
		default:
			r[f] = cell{text: value.Text(), place: value}
		}
	}
	if r[offsetField].place == nil {
		r[offsetField] = fallback
	}
	for _, f := range []field{queueField, offsetField} {
		if r[f].place == nil {
			return object.Errorf(`found no %s; each entry must be like {"topic":"orders","queue":0,"offset":42}`, f)
		}
	}
	return l.add(r)
}
