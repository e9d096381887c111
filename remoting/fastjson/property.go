package fastjson

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
)

// property is a struct field as it appears in a body.
type property struct {
	name                string
	index               []int // For reflect.Value.FieldByIndex.
	omitEmpty, omitZero bool
}

// propertyCache lasts for one body, which tends to repeat a few types many times.
type propertyCache map[reflect.Type][]property

// of lists a struct's properties in declaration order. As in encoding/json,
// embedded structs are flattened and an outer field hides a deeper one.
func (c propertyCache) of(t reflect.Type) []property {
	if visible, ok := c[t]; ok {
		return visible
	}
	all := collectProperties(t, nil)
	visible := make([]property, 0, len(all))
	for _, p := range all {
		hides := func(q property) bool { return q.name == p.name && len(q.index) < len(p.index) }
		repeats := func(q property) bool { return q.name == p.name }
		if !slices.ContainsFunc(all, hides) && !slices.ContainsFunc(visible, repeats) {
			visible = append(visible, p)
		}
	}
	c[t] = visible
	return visible
}

func collectProperties(t reflect.Type, prefix []int) []property {
	const maxEmbedding = 8 // A struct may embed a pointer to itself.
	properties := make([]property, 0, t.NumField())
	for i := range t.NumField() {
		field := t.Field(i)
		tag := field.Tag.Get("json")
		name, options, _ := strings.Cut(tag, ",")
		index := append(slices.Clip(prefix), i)
		inner := field.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		switch {
		case tag == "-" || len(index) > maxEmbedding:
		case field.Anonymous && name == "" && inner.Kind() == reflect.Struct:
			properties = append(properties, collectProperties(inner, index)...)
		case field.IsExported():
			properties = append(properties, property{
				name:      cmp.Or(name, field.Name),
				index:     index,
				omitEmpty: strings.Contains(options, "omitempty"),
				omitZero:  strings.Contains(options, "omitzero"),
			})
		}
	}
	return properties
}

// findProperty prefers the exact name, then any letter case, then the name with
// or without the "is" that Java drops from a boolean's getter.
func findProperty(properties []property, name string) (property, bool) {
	i := slices.IndexFunc(properties, func(p property) bool { return p.name == name })
	if i < 0 {
		i = slices.IndexFunc(properties, func(p property) bool { return strings.EqualFold(p.name, name) })
	}
	if i < 0 {
		i = slices.IndexFunc(properties, func(p property) bool {
			return isGetterOf(name, p.name) || isGetterOf(p.name, name)
		})
	}
	if i < 0 {
		return property{}, false
	}
	return properties[i], true
}

func isGetterOf(getter, name string) bool {
	return len(getter) == len(name)+2 && strings.EqualFold(getter[:2], "is") && strings.EqualFold(getter[2:], name)
}

// asInterface returns v, or else its address, as an I.
func asInterface[I any](v reflect.Value) (I, bool) {
	if v.CanAddr() {
		v = v.Addr()
	}
	if v.Type().NumMethod() == 0 || !v.CanInterface() {
		var none I
		return none, false
	}
	return reflect.TypeAssert[I](v)
}
