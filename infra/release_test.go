//go:build withtools && release

package main

import "testing"

// This test cross-compiles the functions on most machines.
func TestSynthesis_DefaultsToArm64(t *testing.T) {
	out, file := synthesize(t)
	var tpl template
	readFile(t, file, &tpl)
	tpl.findResources(t, "AWS::Lambda::Function", "Architectures", `["arm64"]`)
	checkBinaryDependencies(t, out, "arm64")
}
