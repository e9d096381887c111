package fastjson

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
)

// Unmarshal decodes data into the value that v points at. Besides standard
// JSON it reads what fastjson and the Go client write or tolerate: integer and
// object keys, bare or quoted; $ref; numbers as strings and strings as numbers;
// property names in any case, with or without "is"; single quotes, spare commas
// and raw control characters. Unknown properties are skipped.
//
// An absent or null property leaves the target as it was, so callers can preload
// defaults. Every slice element, map value and pointer that Unmarshal creates
// first has its SetDefaults() method called, if it has one. Null elements and
// entries are dropped. Slices are replaced and maps are added to.
//
// A json.RawMessage or other json.Unmarshaler receives standard JSON, and an
// interface receives its numbers as json.Number. An integer that overflows and
// a $ref that leads nowhere are errors. The result shares no memory with data.
func Unmarshal(data []byte, v any) error {
	target := reflect.ValueOf(v)
	if target.Kind() != reflect.Pointer || target.IsNil() {
		return fmt.Errorf("decode body: target %T is not a pointer to a value", v)
	}
	t, err := parseBody(string(data))
	if err == nil {
		d := decoder{tree: t, properties: propertyCache{}}
		err = d.value(rootNode, target.Elem(), 1)
	}
	if err != nil {
		return fmt.Errorf("decode body: %w", err)
	}
	return nil
}

// parseBody also repairs the Go client's running info, which ends with a stack
// dump pasted between quotes with no escaping at all.
func parseBody(src string) (*tree, error) {
	const stackOpener, stackCloser = `, "jstack":"`, `" }`
	t, err := parseTree(src)
	if err == nil {
		return t, nil
	}
	head, rest, _ := strings.Cut(src, stackOpener)
	if stack, ok := strings.CutSuffix(rest, stackCloser); ok {
		return parseTree(head + `,"jstack":` + string(AppendQuoted(nil, stack)) + "}")
	}
	return nil, err
}

type decoder struct {
	*tree
	properties propertyCache
}

// value decodes a node into the addressable v.
func (d *decoder) value(id nodeID, v reflect.Value, depth int) error {
	id, err := d.resolve(id, depth)
	if err != nil || d.isNull(id) {
		return err
	}
	if v, err = d.allocate(v); err != nil {
		return err
	}
	if _, ok := asInterface[json.Unmarshaler](v); ok || v.Kind() == reflect.Interface || isBytes(v.Type()) {
		return d.standard(id, v, depth)
	}
	switch {
	case d.isScalar(id):
		return d.scalar(id, v)
	case d.isObject(id) && v.Kind() == reflect.Struct:
		return d.object(id, v, depth)
	case d.isObject(id) && v.Kind() == reflect.Map:
		return d.table(id, v, depth)
	case d.isArray(id) && v.Kind() == reflect.Slice:
		return d.list(id, v, depth)
	case d.isArray(id) && v.Kind() == reflect.Array:
		return d.standard(id, v, depth)
	}
	return d.mismatch(id, v)
}

func (d *decoder) mismatch(id nodeID, v reflect.Value) error {
	return fmt.Errorf("cannot read %.40q as %s", d.text(id), v.Kind())
}

// allocate follows pointers, filling in the nil ones.
func (d *decoder) allocate(v reflect.Value) (reflect.Value, error) {
	for ; v.Kind() == reflect.Pointer; v = v.Elem() {
		if !v.IsNil() {
			continue
		}
		if !v.CanSet() {
			return v, fmt.Errorf("cannot allocate unexported %s", v.Type())
		}
		if err := d.spend(int64(v.Type().Elem().Size())); err != nil {
			return v, err
		}
		v.Set(reflect.New(v.Type().Elem()))
		setDefaults(v.Elem())
	}
	return v, nil
}

func setDefaults(v reflect.Value) {
	if target, ok := asInterface[interface{ SetDefaults() }](v); ok {
		target.SetDefaults()
	}
}

// standard hands a node to encoding/json.
func (d *decoder) standard(id nodeID, v reflect.Value, depth int) error {
	text, err := d.appendStandard(nil, id, depth)
	if err != nil {
		return err
	}
	if unmarshaler, ok := asInterface[json.Unmarshaler](v); ok {
		return unmarshaler.UnmarshalJSON(text)
	}
	std := json.NewDecoder(bytes.NewReader(text))
	std.UseNumber()
	return std.Decode(v.Addr().Interface())
}

// scalar goes by the target's type alone, so quoting makes no difference.
func (d *decoder) scalar(id nodeID, v reflect.Value) error {
	text := d.text(id)
	if unmarshaler, ok := asInterface[encoding.TextUnmarshaler](v); ok {
		return unmarshaler.UnmarshalText([]byte(text))
	}
	switch err := setScalar(v, text); {
	case err == nil:
		return nil
	case errors.Is(err, strconv.ErrRange):
		return fmt.Errorf("%.40s overflows %s", text, v.Kind())
	default:
		return d.mismatch(id, v)
	}
}

func setScalar(v reflect.Value, text string) error {
	switch {
	case v.Kind() == reflect.String:
		v.SetString(strings.Clone(text)) // A kept name must not pin the whole body.
		return nil
	case v.Kind() == reflect.Bool:
		b, err := strconv.ParseBool(text)
		return setIfParsed(v.SetBool, b, err)
	case v.CanInt():
		n, err := strconv.ParseInt(text, 10, v.Type().Bits())
		return setIfParsed(v.SetInt, n, err)
	case v.CanUint():
		n, err := strconv.ParseUint(text, 10, v.Type().Bits())
		return setIfParsed(v.SetUint, n, err)
	case v.CanFloat() && isNumber(text):
		f, err := strconv.ParseFloat(text, v.Type().Bits())
		return setIfParsed(v.SetFloat, f, err)
	}
	return errors.ErrUnsupported
}

func setIfParsed[T any](set func(T), value T, err error) error {
	if err == nil {
		set(value)
	}
	return err
}

func (d *decoder) object(id nodeID, v reflect.Value, depth int) error {
	properties := d.properties.of(v.Type())
	for key, value := range d.members(id) {
		p, known := findProperty(properties, d.text(key))
		if !known || d.isNull(value) {
			continue
		}
		field := v
		for _, i := range p.index {
			holder, err := d.allocate(field)
			if err != nil {
				return err
			}
			field = holder.Field(i)
		}
		if err := d.value(value, field, depth+1); err != nil {
			return within("."+p.name, err)
		}
	}
	return nil
}

func (d *decoder) list(id nodeID, v reflect.Value, depth int) error {
	count := 0
	for _, element := range d.elements(id) {
		if !d.isNull(element) {
			count++
		}
	}
	if err := d.spend(int64(count) * int64(v.Type().Elem().Size())); err != nil {
		return err
	}
	list := reflect.MakeSlice(v.Type(), count, count)
	filled := 0
	for i, element := range d.elements(id) {
		if d.isNull(element) {
			continue
		}
		setDefaults(list.Index(filled))
		if err := d.value(element, list.Index(filled), depth+1); err != nil {
			return within(indexStep(i), err)
		}
		filled++
	}
	v.Set(list)
	return nil
}

func (d *decoder) table(id nodeID, v reflect.Value, depth int) error {
	if v.IsNil() {
		v.Set(reflect.MakeMap(v.Type()))
	}
	key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
	for keyID, valueID := range d.members(id) {
		if d.isNull(valueID) {
			continue
		}
		key.SetZero()
		value.SetZero()
		setDefaults(value)
		err := d.spend(int64(key.Type().Size() + value.Type().Size()))
		if err == nil {
			err = d.key(keyID, key, depth+1)
		}
		if err == nil {
			err = d.value(valueID, value, depth+1)
		}
		if err != nil {
			return within(fmt.Sprintf("[%.100s]", d.source(keyID)), err)
		}
		v.SetMapIndex(key, value)
	}
	return nil
}

func (d *decoder) key(id nodeID, key reflect.Value, depth int) error {
	if d.isNull(id) || key.Kind() == reflect.Interface {
		return d.mismatch(id, key)
	}
	_, isText := asInterface[encoding.TextUnmarshaler](key)
	if isText || key.Kind() != reflect.Struct || !d.isString(id) {
		return d.value(id, key, depth)
	}
	// Writers of standard JSON put an object key inside a string.
	t, err := parseTree(d.text(id))
	if err != nil {
		return err
	}
	if !t.isObject(rootNode) {
		return d.mismatch(id, key)
	}
	t.budget = d.budget
	quoted := decoder{tree: t, properties: d.properties}
	err = quoted.value(rootNode, key, depth)
	d.budget = t.budget
	return err
}
