//go:build release && linux && amd64

package local

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/testenv"
)

// The model file was packed on this architecture, as a stack's is on the machine that deploys it.
func TestArm64Kernels_PassUnderQEMU(t *testing.T) {
	for _, c := range []struct{ pkg, run, ran string }{
		{"../../search/simd", ".", "TestLinear_MatchesFloatingPoint/neon"},
		{".", "TestModels_Match/all-MiniLM", "TestModels_MatchReferenceImplementation/all-MiniLM-L6-v2"},
	} {
		qemu := testenv.FindTool(t, "qemu-aarch64")
		cmd := exec.CommandContext(t.Context(), "go", "test", "-tags", "withtools", "-vet=off", "-count=1", "-v", "-exec", qemu, "-run", c.run, c.pkg)
		cmd.Env = append(os.Environ(), "GOARCH=arm64", "CGO_ENABLED=0")
		out, err := cmd.CombinedOutput()
		if err != nil || !strings.Contains(string(out), "--- PASS: "+c.ran) {
			t.Errorf("%s: %v\n%s", c.pkg, err, out)
		}
	}
}
