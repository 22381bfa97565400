package source

import (
	"bytes"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// asUTF8 prepares a file for a reader other than the manifest parser: UTF-8
// with no byte order mark, and line feeds. Text that is not valid stays as it
// is, for its parser to refuse.
func asUTF8(data []byte) []byte {
	if wide := wideEncoding(data); wide != nil {
		text, err := wide.NewDecoder().Bytes(data)
		// The decoder hides what is not valid behind U+FFFD.
		if back, _ := wide.NewEncoder().Bytes(text); err != nil || !bytes.Equal(back, data) {
			return data
		}
		data = text
	}
	data = bytes.ReplaceAll(bytes.TrimPrefix(data, []byte("\ufeff")), []byte("\r\n"), []byte("\n"))
	return bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
}

// wideEncoding goes by the byte order mark, or else by the zeros of a first
// character that is ASCII. It returns nil for UTF-8.
func wideEncoding(data []byte) encoding.Encoding {
	switch {
	case len(data) < 4:
		return nil
	case data[0] == 0 && data[1] == 0:
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case data[2] == 0 && data[3] == 0:
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case data[0] == 0 || bytes.HasPrefix(data, []byte("\xfe\xff")):
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case data[1] == 0 || bytes.HasPrefix(data, []byte("\xff\xfe")):
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	default:
		return nil
	}
}
