package fastjson

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
)

// Marshal encodes v in the one form that every client accepts. It follows
// encoding/json's tags ("-", omitempty, omitzero) and marshaler interfaces,
// with these differences:
//   - struct keys, such as a message queue, are bare objects, which is not valid JSON;
//   - keys sort by value, so queue 2 precedes queue 10;
//   - nil slices and maps are [] and {}, since the Go client panics on null;
//   - a property or map entry holding a nil pointer or an empty json.RawMessage is left out;
//   - HTML characters are not escaped.
func Marshal(v any) ([]byte, error) {
	e := encoder{properties: propertyCache{}}
	if err := e.value(reflect.ValueOf(v), 1); err != nil {
		return nil, fmt.Errorf("encode body: %w", err)
	}
	return e.out, nil
}

type encoder struct {
	out        []byte
	properties propertyCache
}

func (e *encoder) value(v reflect.Value, depth int) error {
	v = indirect(v)
	if isAbsent(v) {
		e.out = append(e.out, "null"...)
		return nil
	}
	if marshaler, ok := asInterface[json.Marshaler](v); ok {
		return e.standard(marshaler)
	}
	if marshaler, ok := asInterface[encoding.TextMarshaler](v); ok {
		return e.standard(marshaler)
	}
	switch kind := v.Kind(); {
	case kind == reflect.String && v.Type() != reflect.TypeFor[json.Number]():
		e.out = AppendQuoted(e.out, v.String())
	case kind == reflect.Bool:
		e.out = strconv.AppendBool(e.out, v.Bool())
	case v.CanInt():
		e.out = strconv.AppendInt(e.out, v.Int(), 10)
	case isBytes(v.Type()):
		return e.standard(append([]byte{}, v.Bytes()...))
	case kind == reflect.Struct || kind == reflect.Map || kind == reflect.Slice || kind == reflect.Array:
		return e.container(v, depth)
	default:
		return e.standard(v.Interface())
	}
	return nil
}

// standard leaves to encoding/json the values on which the dialect agrees with it.
func (e *encoder) standard(v any) error {
	buf := bytes.NewBuffer(e.out)
	std := json.NewEncoder(buf)
	std.SetEscapeHTML(false)
	err := std.Encode(v)
	e.out = bytes.TrimSuffix(buf.Bytes(), []byte("\n"))
	return err
}

func (e *encoder) container(v reflect.Value, depth int) error {
	switch {
	case depth > maxDepth:
		return errTooDeep
	case v.Kind() == reflect.Struct:
		return e.object(v, depth)
	case v.Kind() == reflect.Map:
		return e.table(v, depth)
	}
	e.out = append(e.out, '[')
	for i := range v.Len() {
		e.separate()
		if err := e.value(v.Index(i), depth+1); err != nil {
			return within(indexStep(i), err)
		}
	}
	e.out = append(e.out, ']')
	return nil
}

// separate writes a comma unless a container has just been opened.
func (e *encoder) separate() {
	if last := e.out[len(e.out)-1]; last != '{' && last != '[' {
		e.out = append(e.out, ',')
	}
}

func (e *encoder) object(v reflect.Value, depth int) error {
	e.out = append(e.out, '{')
	for _, p := range e.properties.of(v.Type()) {
		field, nilEmbedded := v.FieldByIndexErr(p.index)
		if nilEmbedded != nil || isAbsent(indirect(field)) || p.omitEmpty && isEmpty(field) || p.omitZero && field.IsZero() {
			continue
		}
		e.separate()
		e.out = append(AppendQuoted(e.out, p.name), ':')
		if err := e.value(field, depth+1); err != nil {
			return within("."+p.name, err)
		}
	}
	e.out = append(e.out, '}')
	return nil
}

func (e *encoder) table(v reflect.Value, depth int) error {
	type entry struct{ key, value reflect.Value }
	entries := make([]entry, 0, v.Len())
	for key, value := range v.Seq2() {
		if !isAbsent(indirect(value)) {
			entries = append(entries, entry{key, value})
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return compareKeys(a.key, b.key) })

	e.out = append(e.out, '{')
	for _, entry := range entries {
		e.separate()
		if err := e.key(entry.key, depth+1); err != nil {
			return err
		}
		e.out = append(e.out, ':')
		if err := e.value(entry.value, depth+1); err != nil {
			return within(fmt.Sprintf("[%v]", entry.key), err)
		}
	}
	e.out = append(e.out, '}')
	return nil
}

func (e *encoder) key(key reflect.Value, depth int) error {
	_, isText := asInterface[encoding.TextMarshaler](key)
	switch {
	case isText || key.Kind() == reflect.String || key.Kind() == reflect.Struct:
		return e.value(key, depth)
	case key.CanInt():
		e.out = append(strconv.AppendInt(append(e.out, '"'), key.Int(), 10), '"')
	case key.CanUint():
		e.out = append(strconv.AppendUint(append(e.out, '"'), key.Uint(), 10), '"')
	default:
		return fmt.Errorf("unsupported map key %s", key.Type())
	}
	return nil
}

func compareKeys(a, b reflect.Value) int {
	switch {
	case a.Kind() == reflect.String:
		return cmp.Compare(a.String(), b.String())
	case a.CanInt():
		return cmp.Compare(a.Int(), b.Int())
	case a.CanUint():
		return cmp.Compare(a.Uint(), b.Uint())
	case a.Kind() == reflect.Struct:
		for i := range a.NumField() {
			if order := compareKeys(a.Field(i), b.Field(i)); order != 0 {
				return order
			}
		}
	}
	return 0
}

// indirect follows pointers and interfaces; a nil one gives the invalid Value.
func indirect(v reflect.Value) reflect.Value {
	for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	return v
}

func isAbsent(v reflect.Value) bool {
	return !v.IsValid() || v.Type() == reflect.TypeFor[json.RawMessage]() && v.Len() == 0
}

func isEmpty(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Map, reflect.Slice, reflect.Array:
		return v.Len() == 0
	case reflect.Struct:
		return false
	default:
		return v.IsZero()
	}
}

func isBytes(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8
}
