package config

import (
	"strings"
	"testing"
)

func readSingleVariable(name, value string) Variables {
	return Read(func(requested string) string { return map[string]string{name: value}[requested] })
}

func TestSettings_NamesMalformedVariable(t *testing.T) {
	for name, value := range map[string]string{
		"MEMANTO_TENANT": "acme:x", "MEMANTO_AGENT": "acme:*", "MEMANTO_TIMEZONE": "Mars/Base", "MEMANTO_RECEIPTS": "maybe",
		"MEMANTO_SECRETS": "keep", "MEMANTO_RATE_LIMIT": "NaN", "MEMANTO_TAG_SCHEMA": "{",
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := readSingleVariable(name, value).Settings(); err == nil || !strings.Contains(err.Error(), name) {
				t.Errorf("%s=%s gave %v", name, value, err)
			}
		})
	}
}

func TestRead_TrimsValueAndIgnoresUnexpandedPlaceholder(t *testing.T) {
	for value, expected := range map[string]string{" Acme\n": "acme", "${user_config.tenant}": ""} {
		t.Run(value, func(t *testing.T) {
			if actual, err := readSingleVariable("MEMANTO_TENANT", value).Settings(); actual.Tenant != expected || err != nil {
				t.Errorf("%q gave %q, %v; expected %q", value, actual.Tenant, err, expected)
			}
		})
	}
}
