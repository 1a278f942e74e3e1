//go:build withtools

package image

import (
	"archive/tar"
	"crypto/x509"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/testenv"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/local"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func unpack(t *testing.T, files io.Reader) (root string) {
	root = t.TempDir()
	for archive := tar.NewReader(files); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return root
		}
		requireNoError(t, err)
		if header.Mode&0o004 == 0 && header.Uid != user {
			t.Errorf("the image's user cannot read %s", header.Name)
		}
		path := filepath.Join(root, header.Name)
		if header.Typeflag == tar.TypeDir {
			requireNoError(t, os.MkdirAll(path, 0o700))
			continue
		}
		data, err := io.ReadAll(archive)
		requireNoError(t, errors.Join(err, os.WriteFile(path, data, header.FileInfo().Mode())))
	}
}

func TestImage_SupportsSemanticSearchOffline(t *testing.T) {
	models, file := local.ModelDirectory(t.TempDir()), filepath.Join(t.TempDir(), "image.tar")
	modelCache := local.ModelDirectory(filepath.Join(testenv.Root(), ".tools/models/all-MiniLM-L6-v2"))
	requireNoError(t, modelCache.Bundle(t.Context(), local.Source{Model: local.DefaultEmbedder}, models))
	requireNoError(t, Write(file, "test", runtime.GOARCH, testenv.BuildBinary(t, "local/memanto-mcp"), string(models)))

	image, err := tarball.ImageFromPath(file, nil)
	requireNoError(t, err)
	described, err := image.ConfigFile()
	requireNoError(t, err)
	root := unpack(t, mutate.Extract(image))
	if described.Config.User != "65532:65532" || described.Architecture != runtime.GOARCH {
		t.Errorf("it runs as %q on %q", described.Config.User, described.Architecture)
	}
	certificates, err := os.ReadFile(filepath.Join(root, "etc/ssl/certs/ca-certificates.crt"))
	if requireNoError(t, err); !x509.NewCertPool().AppendCertsFromPEM(certificates) {
		t.Error("it trusts no authority")
	}
	run := func(arguments ...string) string {
		cmd := exec.CommandContext(t.Context(), filepath.Join(root, described.Config.Entrypoint[0]), arguments...)
		for _, variable := range described.Config.Env {
			cmd.Env = append(cmd.Env, strings.Replace(variable, "=/", "="+root+"/", 1))
		}
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %v\n%s", arguments, err, out)
		}
		return string(out)
	}
	run("remember", "--agent", "acme:m:ann", "--create", "The physician sent her invoice.")
	if found := run("recall", "--agent", "acme:m:ann", "doctor's bill"); !strings.Contains(found, "physician") {
		t.Errorf("a paraphrase found %s", found)
	}
	run(append(described.Config.Cmd, "--help")...)
}

func TestChartAndComposeFile_PassLinters(t *testing.T) {
	chart := filepath.Join(testenv.Root(), "infra/helm")
	values := []string{"--set", "image.repository=registry.example/memanto-mcp,ingress.host=memory.example"}
	for _, arguments := range [][]string{
		append([]string{"helm", "lint", "--strict", chart}, values...),
		append([]string{"helm", "template", chart}, values...),
		{"docker-compose", "--file", filepath.Join(testenv.Root(), "infra/compose/compose.yaml"), "config", "--quiet"},
	} {
		cmd := testenv.Command(t, arguments[0], arguments[1:]...)
		cmd.Env = append(cmd.Env, "DB_PASSWORD=a", "DB_ADMIN_PASSWORD=b", "DOMAIN=memory.example", "KUBECONFIG="+os.DevNull)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("%v: %v\n%s", arguments, err, out)
		}
	}
}

func TestChart_MountsDatabaseCA(t *testing.T) {
	cmd := testenv.Command(t, "helm", "template", filepath.Join(testenv.Root(), "infra/helm"),
		"--set", "image.repository=registry.example/memanto-mcp,databaseCA.configMap=rds,databaseCA.key=bundle.pem")
	cmd.Env = append(cmd.Env, "KUBECONFIG="+os.DevNull)
	manifest, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, manifest)
	}
	for _, expected := range []string{
		"{name: PGSSLROOTCERT, value: /database-ca/ca.pem}", "mountPath: /database-ca", `name: "rds"`, `{key: "bundle.pem", path: ca.pem}`,
	} {
		if !strings.Contains(string(manifest), expected) {
			t.Errorf("the manifest lacks %s:\n%s", expected, manifest)
		}
	}
}
