// What instrumented code calls: it logs each statement that runs, and switches one alteration on.
// Each package gets a copy, so its names are all prefixed. It suits the oldest modules, and so has no generics.
package probe

import (
	telosjson "encoding/json"
	teloscrc32 "hash/crc32"
	telosioutil "io/ioutil"
	telosmath "math"
	telosos "os"
	telosreflect "reflect"
	telossort "sort"
	telosstrconv "strconv"
	telosstrings "strings"
	telossync "sync"
	telosatomic "sync/atomic"
)

type telosSwitch struct {
	Mark, Variant int
	Value         string
}

var telosState struct {
	once     telossync.Once
	who      string
	chosen   telosSwitch
	limit    uint32
	steps    uint32
	seen     [1 << 16]uint32
	recorded [1 << 16]uint32
}

func telosLoad() {
	var settings struct {
		Steps  uint32
		Switch telosSwitch
		Trials []telosSwitch
	}
	data, _ := telosioutil.ReadFile("@TELOS_EXCHANGE@/switches")
	_ = telosjson.Unmarshal(data, &settings)
	own := &telosState
	own.who, own.chosen, own.limit = telosos.Getenv("TELOS_WHO"), settings.Switch, settings.Steps
	if trial, err := telosstrconv.Atoi(own.who); err == nil && trial < len(settings.Trials) {
		own.chosen = settings.Trials[trial]
	}
}

func telosNote(mark int, value string, wrong []string) {
	fields := map[string]interface{}{"who": telosState.who, "mark": mark, "value": value, "wrong": append([]string{}, wrong...)}
	line, _ := telosjson.Marshal(fields)
	log, _ := telosos.OpenFile("@TELOS_EXCHANGE@/marks", telosos.O_WRONLY|telosos.O_APPEND|telosos.O_CREATE, 0600)
	_, _ = log.Write(append(line, '\n'))
	_ = log.Close()
}

func telosHit(mark int) bool {
	const looped = -2
	own := &telosState
	own.once.Do(telosLoad)
	if seen := &own.seen[uint16(mark)]; telosatomic.LoadUint32(seen) == 0 && telosatomic.SwapUint32(seen, 1) == 0 {
		telosNote(mark, "", nil)
	}
	if own.limit > 0 && telosatomic.AddUint32(&own.steps, 1) > own.limit {
		telosNote(looped, "", nil)
		telosos.Exit(1)
	}
	return mark > 0 && mark == own.chosen.Mark && own.chosen.Value == ""
}

// Takes pointers to the values of one statement. An error among them is dropped, or else the others are made wrong.
func telosWrong(pointers ...interface{}) {
	if failure, isError := pointers[len(pointers)-1].(*error); isError && len(pointers) > 1 {
		if *failure != nil {
			*failure = nil
			return
		}
		pointers = pointers[:len(pointers)-1]
	}
	for _, pointer := range pointers {
		value := telosreflect.ValueOf(pointer).Elem()
		value.Set(telosOther(value))
	}
}

// Another value of the same type. Most become their zero, which any test that looks at them must notice.
func telosOther(value telosreflect.Value) telosreflect.Value {
	kind := value.Type()
	others := telosWrongs(value, 0)
	// No test is exact about a time, a status of 1 or a field of bits, so to be off by one there would show nothing.
	const large = 1e9
	isSigned := value.Kind() >= telosreflect.Int && value.Kind() <= telosreflect.Int64
	switch {
	case isSigned && (value.Int() >= large || value.Int() == 1):
		return telosreflect.ValueOf(value.Int() / 2).Convert(kind)
	case value.Kind() >= telosreflect.Uint8 && value.Kind() <= telosreflect.Uintptr:
		return telosreflect.ValueOf(^value.Uint()).Convert(kind)
	case value.Kind() <= telosreflect.Uintptr:
		return others[0]
	case value.Kind() == telosreflect.String:
		return telosreflect.ValueOf("X" + value.String() + "X").Convert(kind)
	case value.Kind() <= telosreflect.Float64:
		return telosreflect.ValueOf(value.Float() + 1).Convert(kind)
	case value.Kind() == telosreflect.Slice && value.Len() == 0:
		return telosreflect.MakeSlice(kind, 1, 1)
	case value.IsZero() && len(others) > 0:
		return others[0]
	}
	return telosreflect.Zero(kind)
}

// Results that are wrong in each way that a looser test might miss.
func telosWrongs(value telosreflect.Value, depth int) (others []telosreflect.Value) {
	const members, deepest = 6, 3
	kind := value.Type()
	add := func(plain ...interface{}) {
		for _, other := range plain {
			others = append(others, telosreflect.ValueOf(other).Convert(kind))
		}
	}
	// Adds a copy of the value for each wrong form of one of its parts.
	within := func(part func(telosreflect.Value) telosreflect.Value) {
		for index, wrong := range telosWrongs(part(value), depth+1) {
			if index == 0 || (index < members && wrong.Kind() > telosreflect.Uintptr && wrong.Kind() != telosreflect.String) {
				whole := telosCopy(value)
				part(whole).Set(wrong)
				others = append(others, whole)
			}
		}
	}
	switch found := value.Kind(); {
	case found == telosreflect.Bool:
		add(!value.Bool())
	case found <= telosreflect.Int64:
		add(value.Int()+1, value.Int()-1)
	case found <= telosreflect.Uintptr:
		add(value.Uint()+1, value.Uint()-1)
	case found <= telosreflect.Float64:
		size := telosmath.Abs(value.Float())
		if size == 0 {
			size = 1
		}
		for _, share := range []float64{1e-12, 1e-9, 1e-7, 1e-5, 1e-3, 0.01, 0.04, 0.2, -0.01}[depth:] {
			add(value.Float() + size*share)
		}
	case found == telosreflect.String:
		add(value.String()+"X", "X"+value.String(), value.String()+" ")
	case kind == telosreflect.TypeOf((*error)(nil)).Elem():
		add(telosos.ErrInvalid)
		if !value.IsNil() {
			others = append(others, telosreflect.Zero(kind))
		}
	case depth >= deepest:
	case found == telosreflect.Interface && value.IsNil() && kind.NumMethod() == 0:
		add("X")
	case found == telosreflect.Interface && !value.IsNil():
		for _, other := range telosWrongs(value.Elem(), depth) {
			others = append(others, other.Convert(kind))
		}
	case found == telosreflect.Ptr && value.IsNil():
		others = append(others, telosreflect.New(kind.Elem()).Convert(kind))
	case found == telosreflect.Ptr:
		within(telosreflect.Value.Elem)
	case found == telosreflect.Struct:
		for index := 0; index < value.NumField() && index < members; index++ {
			if field := index; kind.Field(field).PkgPath == "" {
				within(func(whole telosreflect.Value) telosreflect.Value { return whole.Field(field) })
			}
		}
	case found == telosreflect.Slice || found == telosreflect.Array:
		if found == telosreflect.Slice {
			others = append(others, telosreflect.Append(telosCopy(value), telosreflect.Zero(kind.Elem())))
		}
		for index := 0; index < value.Len(); index++ {
			if item := index; item < members-1 || item == value.Len()-1 {
				within(func(whole telosreflect.Value) telosreflect.Value { return whole.Index(item) })
			}
		}
	case found == telosreflect.Map && kind.Key().Kind() == telosreflect.String:
		whole := telosCopy(value)
		whole.SetMapIndex(telosreflect.ValueOf("X").Convert(kind.Key()), telosreflect.Zero(kind.Elem()))
		others = append(others, whole)
		for index, key := range telosKeys(value) {
			if wrongs := telosWrongs(value.MapIndex(key), depth+1); index < members && len(wrongs) > 0 {
				whole = telosCopy(value)
				whole.SetMapIndex(key, wrongs[0])
				others = append(others, whole)
			}
		}
	}
	return others
}

// A copy whose own parts can be set without touching the original.
func telosCopy(value telosreflect.Value) telosreflect.Value {
	kind := value.Type()
	whole := telosreflect.New(kind).Elem()
	switch value.Kind() {
	case telosreflect.Slice:
		whole.Set(telosreflect.AppendSlice(whole, value))
	case telosreflect.Ptr:
		whole.Set(telosCopy(value.Elem()).Addr())
	case telosreflect.Map:
		whole.Set(telosreflect.MakeMap(kind))
		for _, key := range value.MapKeys() {
			whole.SetMapIndex(key, value.MapIndex(key))
		}
	default:
		whole.Set(value)
	}
	return whole
}

func telosKeys(value telosreflect.Value) []telosreflect.Value {
	keys := value.MapKeys()
	telossort.Slice(keys, func(a, b int) bool { return telosShown(keys[a], 0) < telosShown(keys[b], 0) })
	return keys
}

// It runs none of the value's own code, and shows no address.
func telosShown(value telosreflect.Value, depth int) string {
	const members, deepest = 50, 4
	var parts []string
	switch found := value.Kind(); {
	case found == telosreflect.Invalid:
		return "nil"
	case found == telosreflect.Bool:
		return telosstrconv.FormatBool(value.Bool())
	case found <= telosreflect.Int64:
		return telosstrconv.FormatInt(value.Int(), 10)
	case found <= telosreflect.Uintptr:
		return telosstrconv.FormatUint(value.Uint(), 10)
	case found <= telosreflect.Float64:
		return telosstrconv.FormatFloat(value.Float(), 'g', -1, 64)
	case found == telosreflect.String:
		return telosstrconv.QuoteToASCII(value.String())
	case depth > deepest:
		return "..."
	case found == telosreflect.Ptr || found == telosreflect.Interface:
		return telosShown(value.Elem(), depth+1)
	case found == telosreflect.Struct:
		for index := 0; index < value.NumField(); index++ {
			parts = append(parts, telosShown(value.Field(index), depth+1))
		}
	case found == telosreflect.Slice || found == telosreflect.Array:
		for index := 0; index < value.Len() && index < members; index++ {
			parts = append(parts, telosShown(value.Index(index), depth+1))
		}
	case found == telosreflect.Map && value.Len() <= members:
		for _, key := range telosKeys(value) {
			parts = append(parts, telosShown(key, depth+1)+": "+telosShown(value.MapIndex(key), depth+1))
		}
	}
	return "{" + telosstrings.Join(parts, ", ") + "}"
}

func telosKey(values []telosreflect.Value) string {
	var parts []string
	for _, value := range values {
		parts = append(parts, telosShown(value, 0))
	}
	text := telosstrings.Join(parts, ", ")
	if len(text) <= 120 {
		return text
	}
	return text[:100] + "... (" + telosstrconv.FormatUint(uint64(teloscrc32.ChecksumIEEE([]byte(text))), 16) + ")"
}

// Whether this result of a `return` is to be logged, or may be the one to be made wrong.
func telosWants(mark int) bool {
	const results = 100
	own := &telosState
	own.once.Do(telosLoad)
	if own.limit > 0 {
		return mark == own.chosen.Mark && own.chosen.Value != ""
	}
	count := &own.recorded[uint16(mark)]
	return telosatomic.LoadUint32(count) < results && telosatomic.AddUint32(count, 1) > 0
}

func telosResult(mark int, pointers ...interface{}) {
	// Looking at a value must never fail a test.
	defer func() { _ = recover() }()
	var values []telosreflect.Value
	for _, pointer := range pointers {
		values = append(values, telosreflect.ValueOf(pointer).Elem())
	}
	key, chosen := telosKey(values), telosState.chosen
	if telosState.limit > 0 && key != chosen.Value {
		return
	}
	var wrong []string
	for index, value := range values {
		// Beside an error, the other results mean nothing.
		if failure, isError := pointers[len(pointers)-1].(*error); isError && *failure != nil && index < len(values)-1 {
			continue
		}
		for _, other := range telosWrongs(value, 0) {
			shown := append([]telosreflect.Value{}, values...)
			shown[index] = other
			if telosKey(shown) == key {
				continue
			}
			if telosState.limit > 0 && len(wrong) == chosen.Variant {
				value.Set(other)
				return
			}
			wrong = append(wrong, telosKey(shown))
		}
	}
	telosNote(mark, key, wrong)
}
