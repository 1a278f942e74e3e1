package secrets

import (
	"bufio"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestKinds(t *testing.T) {
	// The fake credentials are concatenated, so that secret scanners do not flag this file.
	for text, expected := range map[string]string{
		"Card 4111 1111 1111 1111, expires 12/28":                                 "card",
		"amex 3782-822463-10005":                                                  "card",
		"Her portal password is hunter22.":                                        "password",
		"Das Kennwort lautet Sommer2026!":                                         "password",
		"postgres://app:s3cret@db.example/x":                                      "password",
		"AKIA" + "Q3EGUHB7XZ2MJ4WD is the key":                                    "aws",
		"mmk_" + strings.Repeat("a7k2", 13):                                       "memanto-mcp",
		"ghp_" + "wWPw5k4aXcaT4fNP0UcnZwJUVFk6LO0pINUx":                           "github",
		"Invoice 4111111111111111 is overdue":                                     "",
		"Invoice INV-2026-004711, order 123456789012345":                          "",
		"IBAN DE89 3704 0044 0532 0130 00":                                        "",
		"In 2026 4111 1111 1111 1111 was charged":                                 "card",
		"The password policy is 12-characters.":                                   "",
		"password: ********":                                                      "",
		"In the config, password = ${DB_PASSWORD}":                                "",
		`password="$DB_PASSWORD"`:                                                 "",
		"password = <your password>":                                              "",
		"password: {{ vault.db }}":                                                "",
		`password = os.environ["PW"]`:                                             "",
		"password=[REDACTED]":                                                     "",
		"postgres://app:${PW}@db.example/x":                                       "",
		"The password is AES-256 encrypted":                                       "",
		"password: ******** but really the password is $ummer2026":                "password",
		"Card ending 1111":                                                        "",
		"The password is kept in the vault.":                                      "",
		"The password expires on 2026-03-01.":                                     "",
		"sha256 674f512a0625f388b30e667b04dbc413861dcbc2c10ba06f4a0cec2bf77c75bf": "",
		"access key to room 3f9a8b7c6d5e4f3a2b1c, id 01kek1r2x8v9m3n4p5q6r7s8t9":  "",
	} {
		t.Run(text, func(t *testing.T) {
			if actual := strings.Join(DetectKinds(text), ","); !strings.Contains(actual, expected) || (actual == "") != (expected == "") {
				t.Errorf("%q: got %q, expected %q", text, actual, expected)
			}
		})
	}
}

func TestVendorRules_Compile(t *testing.T) {
	for _, r := range vendorRules() {
		r.compiled()
	}
	if len(vendorRules()) < 200 {
		t.Errorf("there are %d rules", len(vendorRules()))
	}
}

var dataDirectory = flag.String("data", "", "a directory of text files that contain no secret")

// BenchmarkFalseAlarms scans each line of each file as one write.
func BenchmarkFalseAlarms(b *testing.B) {
	lines, falsePositives := 0, 0
	err := filepath.WalkDir(*dataDirectory, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		scanner := bufio.NewScanner(file)
		scanner.Buffer(nil, 64<<20)
		for ; scanner.Scan(); lines++ {
			if kinds := DetectKinds(scanner.Text()); kinds != nil {
				falsePositives++
				b.Logf("%s: %v", path, kinds)
			}
		}
		return scanner.Err()
	})
	if err != nil {
		b.Fatal("give -data DIRECTORY: ", err)
	}
	b.ReportMetric(float64(lines), "lines")
	b.ReportMetric(float64(falsePositives), "alarms")
}

func TestKinds_IgnoresCodeThatReadsPassword(t *testing.T) {
	for _, code := range []string{`hashed\_password = Column(String, nullable=False)`, `password = request.form['password']`} {
		if kinds := DetectKinds(code); kinds != nil {
			t.Errorf("%s: %v", code, kinds)
		}
	}
}
