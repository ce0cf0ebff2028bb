package mcp

import (
	"reflect"
	"slices"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
)

const (
	defaultLimit = 50
	maxLimit     = 200
	// minItemBytes is what any one item of a list may take.
	minItemBytes = 2 << 10
)

// paging is the input that lists share.
type paging struct {
	Limit  int    `json:"limit,omitempty" jsonschema:"Most items to return: 50 by default, up to 200"`
	Cursor string `json:"cursor,omitempty" jsonschema:"The next_cursor of the page before"`
}

func (p paging) limit() (int, error) { return within("limit", p.Limit, defaultLimit, maxLimit) }

// page is the output that lists share.
type page[T any] struct {
	Items      []T    `json:"items"`
	NextCursor string `json:"next_cursor,omitempty" jsonschema:"Present if there are more items"`
	Note       string `json:"note,omitempty"`
}

// fill returns a page of as many of items as fit in the budget, and at least one.
func fill[T any](items []T, limit int) page[T] {
	filled, room := page[T]{Items: []T{}}, budget
	for _, item := range items[:min(limit, len(items))] {
		shortened := shrink(&item, max(minItemBytes, budget/limit))
		if room -= len(encode(item)) + len(","); room < 0 && len(filled.Items) > 0 {
			break
		}
		if filled.Items = append(filled.Items, item); shortened {
			filled.Note = "Long values were shortened. A smaller limit shows more of each."
		}
	}
	return filled
}

// pageOf returns one page of a whole list, in the order of a key that is unique in it.
func pageOf[T, View any](all []T, in paging, key func(T) string, view func(T) View) (page[View], error) {
	limit, err := in.limit()
	if err != nil {
		return page[View]{}, err
	}
	rest := slices.DeleteFunc(all, func(item T) bool { return key(item) <= in.Cursor })
	slices.SortFunc(rest, func(a, b T) int { return strings.Compare(key(a), key(b)) })
	views := make([]View, min(limit, len(rest)))
	for i := range views {
		views[i] = view(rest[i])
	}
	filled := fill(views, limit)
	if shown := len(filled.Items); shown < len(rest) {
		filled.NextCursor = clip(key(rest[shown-1]), minItemBytes)
	}
	return filled, nil
}

// pageFrom returns one page of a list that the API pages. If that does not fit
// it asks for a shorter one, since only the API can give the cursor.
func pageFrom[T any](in paging, fetch func(limit int) (*api.Page[T], error)) (page[T], error) {
	limit, err := in.limit()
	if err != nil {
		return page[T]{}, err
	}
	for ask := limit; ; {
		got, err := fetch(ask)
		if err != nil {
			return page[T]{}, err
		}
		filled := fill(got.Items, limit)
		if len(filled.Items) == len(got.Items) || ask == 1 {
			filled.NextCursor = clip(got.NextCursor, minItemBytes)
			return filled, nil
		}
		ask = min(ask-1, len(filled.Items))
	}
}

// shrink shortens the strings, lists and maps in a struct until its JSON fits
// in room or they are as short as is useful. It reports whether it cut any.
func shrink(pointer any, room int) (shortened bool) {
	for text, items := budget/2, 256; text >= 64 && len(encode(pointer)) > room; text, items = text/2, max(items/2, 4) {
		shorten(reflect.ValueOf(pointer), text, items)
		shortened = true
	}
	return shortened
}

func shorten(v reflect.Value, text, items int) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(clip(v.String(), text))
	case reflect.Pointer:
		shorten(v.Elem(), text, items)
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() || field.Anonymous {
				shorten(value, text, items)
			}
		}
	case reflect.Slice:
		v.SetLen(min(v.Len(), items))
		for i := range v.Len() {
			shorten(v.Index(i), text, items)
		}
	case reflect.Map:
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for i, key := range keys {
			var kept reflect.Value // the zero Value deletes the entry
			if i < items && clip(key.String(), text) == key.String() {
				kept = reflect.New(v.Type().Elem()).Elem()
				kept.Set(v.MapIndex(key))
				shorten(kept, text, items)
			}
			v.SetMapIndex(key, kept)
		}
	}
}
