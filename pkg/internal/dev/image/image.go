// Package image builds the container image, with no Docker and no base image.
package image

import (
	"archive/tar"
	"bytes"
	"encoding/pem"
	"io"
	"io/fs"
	"os"
	"path"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// user is an unprivileged user id that owns only /data.
const user = 65532

// Write saves a reproducible image of a Linux binary and a model directory, in the format of docker load.
func Write(file, version, architecture, binary, models string) error {
	files, err := contents(binary, models)
	if err != nil {
		return err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files)), nil },
		tarball.WithCompressedCaching)
	if err != nil {
		return err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: architecture, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			User: "65532:65532", WorkingDir: "/data",
			Entrypoint: []string{"/usr/bin/memanto-mcp"}, Cmd: []string{"serve", "--addr", "0.0.0.0:8787"},
			Env:          []string{"PATH=/usr/bin", "HOME=/data", "XDG_DATA_HOME=/data", "MEMANTO_MODELS=/models"},
			ExposedPorts: map[string]struct{}{"8787/tcp": {}}, Volumes: map[string]struct{}{"/data": {}},
		},
	})
	if err == nil {
		image, err = mutate.AppendLayers(image, layer)
	}
	if err != nil {
		return err
	}
	tag, err := name.NewTag("memanto-mcp:" + version)
	if err != nil {
		return err
	}
	return tarball.WriteToFile(file, tag, image)
}

func contents(binary, models string) ([]byte, error) {
	program, err := os.ReadFile(binary)
	if err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	// Close returns the writer's first error.
	directory := func(name string, mode int64, owner int) {
		_ = archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: mode, Uid: owner, Gid: owner})
	}
	file := func(name string, mode int64, data []byte) {
		_ = archive.WriteHeader(&tar.Header{Name: name, Mode: mode, Size: int64(len(data))})
		_, _ = archive.Write(data)
	}
	for _, name := range []string{"etc", "etc/ssl", "etc/ssl/certs", "usr", "usr/bin"} {
		directory(name, 0o755, 0)
	}
	directory("data", 0o700, user)
	directory("tmp", 0o1777, 0)
	file("etc/passwd", 0o644, []byte("memanto:x:65532:65532::/data:/sbin/nologin\n"))
	file("etc/ssl/certs/ca-certificates.crt", 0o644, loadRootCertificates())
	file("usr/bin/memanto-mcp", 0o755, program)
	err = fs.WalkDir(os.DirFS(models), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			directory(path.Join("models", name), 0o755, 0)
			return err
		}
		data, err := fs.ReadFile(os.DirFS(models), name)
		file(path.Join("models", name), 0o644, data)
		return err
	})
	if err == nil {
		err = archive.Close()
	}
	return packed.Bytes(), err
}

// loadRootCertificates returns Mozilla's root certificates, except those with constraints, which a PEM file cannot express.
func loadRootCertificates() (certificates []byte) {
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			certificates = append(certificates, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return certificates
}
