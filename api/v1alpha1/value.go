package v1alpha1

import (
	"bytes"
	"encoding/json"
	"slices"
)

// The types here have more than one form, which a CRD cannot check. So they decode whatever they are given,
// and validation refuses it: one set that could not be decoded would keep the controller from listing any.

// Value is a variable's value: text, a list or a map.
// +kubebuilder:validation:Type=""
// +kubebuilder:pruning:PreserveUnknownFields
type Value struct {
	// JSON keeps numbers as they were written.
	JSON []byte `json:"-"`
}

// Text returns a Value that is text.
func Text(text string) Value {
	encoded, _ := json.Marshal(text) // A string always can be.
	return Value{encoded}
}

// Decode returns a copy as JSON values, in which numbers are json.Number.
func (v Value) Decode() (value any) {
	if len(v.JSON) == 0 {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(v.JSON))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // A decoder has checked it, or an encoder made it.
	return value
}

// MarshalJSON implements json.Marshaler.
func (v Value) MarshalJSON() ([]byte, error) { return json.RawMessage(v.JSON).MarshalJSON() }

// UnmarshalJSON implements json.Unmarshaler.
func (v *Value) UnmarshalJSON(data []byte) error {
	v.JSON = slices.Clone(data)
	return nil
}

// File is a path, or a mapping with path and optional.
// +kubebuilder:validation:Type=""
// +kubebuilder:pruning:PreserveUnknownFields
type File struct {
	Path string `json:"-"`
	// Optional goes without the file if it does not exist.
	Optional bool `json:"-"`
}

// FileMapping is the long form of a File.
// +kubebuilder:object:generate=false
type FileMapping struct {
	Path     string `json:"path"`
	Optional bool   `json:"optional"`
}

// MarshalJSON implements json.Marshaler.
func (f File) MarshalJSON() ([]byte, error) {
	if f.Optional {
		return json.Marshal(FileMapping(f))
	}
	return json.Marshal(f.Path)
}

// UnmarshalJSON implements json.Unmarshaler. What has neither form has no Path.
func (f *File) UnmarshalJSON(data []byte) error {
	var read FileMapping
	if json.Unmarshal(data, &read.Path) != nil && json.Unmarshal(data, &read) != nil {
		read = FileMapping{}
	}
	*f = File(read)
	return nil
}

// Switch is true, false, or a reference that gives one of them.
// +kubebuilder:validation:Type=""
// +kubebuilder:pruning:PreserveUnknownFields
type Switch string

// Off is the Switch of an add-on that no cluster gets.
const Off Switch = "false"

// MarshalJSON implements json.Marshaler.
func (s Switch) MarshalJSON() ([]byte, error) {
	if s == "true" || s == Off {
		return []byte(s), nil
	}
	return json.Marshal(string(s))
}

// UnmarshalJSON implements json.Unmarshaler.
func (s *Switch) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(s)) != nil {
		*s = Switch(data)
	}
	return nil
}
