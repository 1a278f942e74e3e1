package config

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // Lambda and Windows have no zone files

	"github.com/thlib/go-timezone-local/tzlocal"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/input/textfile"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/dateparse"
)

// defaultRateLimit, in calls a second, is far above the rate of an agent or a person.
const defaultRateLimit = 500

// Settings holds the parsed variables that every program needs.
type Settings struct {
	Tenant     string
	Rules      memory.Rules
	RateLimit  float64
	NoReceipts bool
}

// Settings parses the common variables. An error names the malformed variable.
func (v Variables) Settings() (s Settings, err error) {
	if raw := v.Tenant; raw != "" {
		var ok bool
		if s.Tenant, ok = memory.ParseTenant(raw); !ok {
			return s, fmt.Errorf("MEMANTO_TENANT %q must be one segment of letters, digits and ._@+-, such as acme", raw)
		}
	}
	if _, err = v.Binding(); err != nil {
		return s, err
	}
	if s.Rules.Zone, err = v.loadZone(); err != nil {
		return s, err
	}
	if s.Rules.Tags, err = readTagSchema(v.TagSchema); err != nil {
		return s, fmt.Errorf("MEMANTO_TAG_SCHEMA: %w", err)
	}
	receipts, err := parseChoice("MEMANTO_RECEIPTS", v.Receipts, "on", "off")
	if err != nil {
		return s, err
	}
	s.NoReceipts = receipts == "off"
	if s.Rules.Secrets, err = parseChoice("MEMANTO_SECRETS", v.Secrets, memory.RejectSecrets, memory.WarnOnSecrets, memory.IgnoreSecrets); err != nil {
		return s, err
	}
	if raw := v.RateLimit; raw == "" {
		s.RateLimit = defaultRateLimit
	} else if s.RateLimit, err = strconv.ParseFloat(raw, 64); err != nil || !(s.RateLimit >= 0 && s.RateLimit <= 1e6) {
		return s, fmt.Errorf("MEMANTO_RATE_LIMIT %q must be a number of calls per second for each caller, or 0 for no limit", raw)
	}
	return s, nil
}

// loadZone returns the time zone in MEMANTO_TIMEZONE, or UTC if that is unset.
func (v Variables) loadZone() (*time.Location, error) {
	zone, err := time.LoadLocation(v.Timezone)
	if err != nil {
		return nil, fmt.Errorf("MEMANTO_TIMEZONE must be an IANA name, such as Europe/London: %w", err)
	}
	return zone, nil
}

// LocalZone returns the time zone in MEMANTO_TIMEZONE or else the local one, with a name that another machine can resolve.
func (v Variables) LocalZone() (*time.Location, error) {
	if v.Timezone != "" && v.Timezone != "Local" {
		return v.loadZone()
	}
	name, _ := tzlocal.RuntimeTZ()
	if zone, err := dateparse.ParseZone(name); err == nil {
		return zone, nil
	}
	return dateparse.ParseZone(time.Now().Format("-07:00"))
}

// parseChoice returns the element of values that equals value, ignoring case, or values[0] if value is "". name is used in the error.
func parseChoice[T ~string](name, input string, values ...T) (T, error) {
	for _, value := range values {
		if input == "" || strings.EqualFold(input, string(value)) {
			return value, nil
		}
	}
	return "", fmt.Errorf("%s %.40q must be one of %q", name, input, values)
}

// HostsConsole reports whether MEMANTO_CONSOLE is on.
func (v Variables) HostsConsole() (bool, error) {
	console, err := parseChoice("MEMANTO_CONSOLE", v.Console, "off", "on")
	return console == "on", err
}

// Binding returns the agent and scope to which MEMANTO_AGENT and MEMANTO_SCOPE restrict a stdio host.
func (v Variables) Binding() (b auth.Binding, err error) {
	if v.Agent != "" {
		b.Agent, err = auth.ParseAgent("MEMANTO_AGENT", v.Agent)
	}
	if v.Scope != "" && err == nil {
		b.Within, err = auth.ParseWithin("MEMANTO_SCOPE", v.Scope)
	}
	return b, err
}

// readTagSchema parses setting, which is either JSON or the path of a JSON file.
func readTagSchema(setting string) (memory.TagSchema, error) {
	if setting == "" {
		return nil, nil
	}
	if !strings.HasPrefix(setting, "{") {
		text, err := textfile.ReadFile(setting, textfile.MaxRecordBytes)
		if err != nil {
			return nil, err
		}
		setting = string(text)
	}
	return memory.ParseTagSchema(setting)
}
