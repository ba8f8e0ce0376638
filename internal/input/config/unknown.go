package config

import "strings"

// An unknownKeyError carries the full key beside the message, so that a [Document] can find the key's line.
type unknownKeyError struct {
	key string
	err error
}

func (e *unknownKeyError) Error() string { return e.err.Error() }
func (e *unknownKeyError) Unwrap() error { return e.err }

// refuseUnknownKey returns the error for a name that its section does not have.
func (l layer) refuseUnknownKey(section, name string, fields []field) error {
	// A slip such as {password:hunter2} makes the value part of the key, and the value must not be shown.
	if end := strings.IndexAny(name, ":= "); end >= 0 {
		return l.errorf("", "key %q is not followed by a colon and a space", join(section, name[:end]))
	}
	return l.errorf("", "unknown key %q%s", join(section, name), adviseOnKey(section, name, fields))
}

// adviseOnKey returns the end of the message about an unknown key. It is empty if there is no advice.
func adviseOnKey(section, name string, fields []field) string {
	if advice := adviseOnMisplacedKey(name, fields); advice != "" {
		return advice
	}
	// The top level has too many keys to list.
	if section == "" {
		return Suggest(name, namesIn(section, fields))
	}
	return Hint(name, namesIn(section, fields))
}

// adviseOnMisplacedKey says where a name belongs if the schema has it elsewhere, and otherwise returns "".
func adviseOnMisplacedKey(name string, fields []field) string {
	for _, f := range fields {
		section, leaf, nested := strings.Cut(f.key, ".")
		switch {
		case !nested && name == f.key:
			return "; it belongs at the top level"
		case nested && name == f.key:
			return "; write " + leaf + " within the section " + section
		case nested && (name == leaf || name == section):
			return didYouMean(f.key)
		}
	}
	return ""
}
