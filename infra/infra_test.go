//go:build withtools

package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/assertions"
	"github.com/aws/jsii-runtime-go"
	"github.com/cdklabs/cdk-nag-go/cdknag/v2"

	"github.com/memanto-mcp/memanto-mcp/infra/tenant"
)

// TestMain puts the pinned tools first on PATH, and points the CDK at a closed loopback port.
func TestMain(m *testing.M) {
	tools, _ := filepath.Abs("../.tools")
	for name, value := range map[string]string{
		"PATH":              strings.Join([]string{tools + "/bin", tools + "/npm/node_modules/.bin", tools + "/venv/bin", os.Getenv("PATH")}, ":"),
		"AWS_ACCESS_KEY_ID": "testing", "AWS_SECRET_ACCESS_KEY": "testing", "AWS_REGION": "us-east-1", "AWS_ENDPOINT_URL": "http://127.0.0.1:1",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_EC2_METADATA_DISABLED": "true", "CDK_DISABLE_CLI_TELEMETRY": "true",
	} {
		_ = os.Setenv(name, value)
	}
	_ = os.Unsetenv("AWS_PROFILE")
	defer jsii.Close()
	m.Run()
}

// hostArchitecture avoids a cross-compilation in tests that do not depend on the architecture.
var hostArchitecture = strings.Replace(runtime.GOARCH, "amd64", "x86_64", 1)

type template struct {
	Resources map[string]struct {
		Type, DeletionPolicy string
		Properties           map[string]json.RawMessage
	}
	Outputs map[string]struct{ Value json.RawMessage }
}

func readFile(t *testing.T, file string, out any) {
	t.Helper()
	content, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(content, out)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// getProperty returns one property of every resource of a type, as compact JSON, by logical id.
func (tpl template) getProperty(kind, name string) map[string]string {
	found := map[string]string{}
	for id, r := range tpl.Resources {
		if r.Type == kind {
			compact, _ := json.Marshal(r.Properties[name])
			found[id] = string(compact)
		}
	}
	return found
}

func (tpl template) findResources(t *testing.T, kind, name, expected string) {
	t.Helper()
	found := tpl.getProperty(kind, name)
	if len(found) == 0 {
		t.Errorf("there is no %s", kind)
	}
	for id, actual := range found {
		if !strings.Contains(actual, expected) {
			t.Errorf("%s.%s is %s, expected %s", id, name, actual, expected)
		}
	}
}

func runCommand(t *testing.T, name string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir = ".."
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", name, err, out)
	}
}

// lintTemplate ignores W3005, a redundant DependsOn, which the CDK adds from every function to its role.
func lintTemplate(t *testing.T, file string) {
	t.Helper()
	runCommand(t, "cfn-lint", "--ignore-checks", "W3005", "--template", file)
}

// synthesize runs the CDK command with a restrictive umask, and returns the assembly directory and its template.
func synthesize(t *testing.T, flags ...string) (out, file string) {
	t.Helper()
	out = t.TempDir()
	const strictly = `umask 027 && exec cdk synth --quiet --no-notices --no-lookups -c tenant=acme "$@"`
	runCommand(t, "sh", append([]string{"-c", strictly, "sh", "--output", out}, flags...)...)
	return out, filepath.Join(out, "memanto-acme.template.json")
}

func TestDefaultStack(t *testing.T) {
	out, file := synthesize(t, "-c", "architecture="+hostArchitecture, "-c", "grants={}")
	lintTemplate(t, file)
	var tpl template
	readFile(t, file, &tpl)

	// A resource whose logical id changes is replaced by an empty one. Never edit these to make the test pass.
	var retained []string
	for id, r := range tpl.Resources {
		if r.DeletionPolicy == "Retain" || r.Type == "AWS::SecretsManager::Secret" || r.Type == "AWS::ApiGatewayV2::Api" {
			retained = append(retained, id)
		}
	}
	if slices.Sort(retained); !slices.Equal(retained, []string{
		"AccessLogs8B620ECA", "AdminToken", "ApiF70053CD", "Audit3D8ADE0A", "Checkpoints620E2F20", "IndexerLogs04D62BBC",
		"Key961B73FD", "McpLogsF7715B61", "MoorchehKey", "NotaryLogsE02A91D3", "Records091F6ECA", "SigningKeyEEFC2790",
	}) {
		t.Errorf("the stateful resources are %q", retained)
	}
	tpl.findResources(t, "AWS::Lambda::Function", "Runtime", "provided.al2023")
	tpl.findResources(t, "AWS::DynamoDB::Table", "DeletionProtectionEnabled", "true")
	tpl.findResources(t, "AWS::DynamoDB::Table", "PointInTimeRecoverySpecification", "true")
	tpl.findResources(t, "AWS::DynamoDB::Table", "SSESpecification", "KMSMasterKeyId")
	tpl.findResources(t, "AWS::Logs::LogGroup", "RetentionInDays", "365")
	tpl.findResources(t, "AWS::Logs::LogGroup", "KmsKeyId", "Key")
	tpl.findResources(t, "AWS::CloudWatch::Alarm", "AlarmActions", "Alarms")
	tpl.findResources(t, "AWS::SecretsManager::Secret", "SecretString", "null")
	tpl.findResources(t, "AWS::S3::Bucket", "ObjectLockConfiguration", `"Days":365,"Mode":"GOVERNANCE"`)
	tpl.findResources(t, "AWS::Lambda::EventSourceMapping", "FunctionResponseTypes", "ReportBatchItemFailures")
	tpl.findResources(t, "AWS::Lambda::EventSourceMapping", "DestinationConfig", "IndexerDeadLetters")
	for _, name := range []string{"Endpoint", "TokenCommand", "ClaudeCommand"} {
		if tpl.Outputs[name].Value == nil {
			t.Errorf("there is no output %s", name)
		}
	}
	if content, _ := os.ReadFile(file); strings.Contains(string(content), "{{resolve:") {
		t.Error("a secret's value is resolved into the template")
	}
	checkAuditRowsAreImmutable(t, tpl)
	checkKeysRequireViaService(t, tpl)
	checkBinaryDependencies(t, out, runtime.GOARCH)
	checkBundlesAreWorldReadable(t, out)

	// GovCloud refuses tags here, and a new logical id would collide with the deployed mapping.
	mappings := tpl.getProperty("AWS::Lambda::EventSourceMapping", "Tags")
	if !maps.Equal(mappings, map[string]string{"IndexerDynamoDBEventSourcememantoacmeAudit232A23DDC32E9A88": "null"}) {
		t.Errorf("the mappings and their tags are %v", mappings)
	}
}

func checkBundlesAreWorldReadable(t *testing.T, out string) {
	modes := map[string]os.FileMode{}
	files, _ := filepath.Glob(filepath.Join(out, "asset.*", "*"))
	for _, file := range files {
		info, err := os.Stat(file)
		if err != nil {
			t.Fatal(err)
		}
		modes[info.Name()] = info.Mode()
	}
	if !maps.Equal(modes, map[string]os.FileMode{"bootstrap": 0o755, "grants.json": 0o644}) {
		t.Errorf("the functions' files are %v", modes)
	}
}

// statement is an IAM policy statement, with each member as JSON.
type statement struct{ Action, Resource, Condition json.RawMessage }

// listPolicies returns the statements of every policy, by logical id.
func (tpl template) listPolicies(t *testing.T) map[string][]statement {
	documents := tpl.getProperty("AWS::IAM::Policy", "PolicyDocument")
	maps.Copy(documents, tpl.getProperty("AWS::IAM::ManagedPolicy", "PolicyDocument"))
	policies := map[string][]statement{}
	for id, document := range documents {
		var policy struct{ Statement []statement }
		if err := json.Unmarshal([]byte(document), &policy); err != nil {
			t.Fatal(err)
		}
		policies[id] = policy.Statement
	}
	return policies
}

func checkKeysRequireViaService(t *testing.T, tpl template) {
	for id, statements := range tpl.listPolicies(t) {
		writesLogs, readsOldCheckpoints := false, false
		for _, s := range statements {
			action, condition := string(s.Action), string(s.Condition)
			if !strings.Contains(action, "kms:Decrypt") {
				continue
			}
			if !strings.Contains(condition, "kms:ViaService") {
				t.Errorf("%s may decrypt directly", id)
			}
			if strings.Contains(condition, `"logs."`) {
				writesLogs = strings.Contains(action, "kms:GenerateDataKey")
			}
			if strings.Contains(string(s.Resource), "key/*") {
				readsOldCheckpoints = strings.Contains(condition, "aws:s3:arn") && strings.Contains(condition, "Checkpoints")
			}
		}
		if writesLogs != strings.Contains(id, "Role") {
			t.Errorf("%s: may use the key for its log is %v", id, writesLogs)
		}
		if readsOldCheckpoints != regexp.MustCompile(`^(Notary|Operator|Mcp)`).MatchString(id) {
			t.Errorf("%s: may read a checkpoint under an earlier key is %v", id, readsOldCheckpoints)
		}
	}
}

func checkAuditRowsAreImmutable(t *testing.T, tpl template) {
	for id, statements := range tpl.listPolicies(t) {
		for _, s := range statements {
			for _, action := range []string{"Update", "Delete", "BatchWrite", "PartiQL", "*"} {
				if strings.Contains(string(s.Resource), "Audit") && strings.Contains(string(s.Action), "dynamodb:"+action) {
					t.Errorf("%s allows %s on the audit table", id, s.Action)
				}
			}
		}
	}
}

func checkBinaryDependencies(t *testing.T, out, goarch string) {
	binaries, _ := filepath.Glob(filepath.Join(out, "asset.*", "bootstrap"))
	if len(binaries) != 3 {
		t.Fatalf("got %d binaries", len(binaries))
	}
	for _, binary := range binaries {
		info, err := exec.Command("go", "version", "-m", binary).Output()
		if err != nil || !strings.Contains(string(info), "GOARCH="+goarch) || !strings.Contains(string(info), "CGO_ENABLED=0") {
			t.Errorf("%v: %s", err, info)
		}
		if regexp.MustCompile(`sqlite|aws-cdk-go|excelize|goldmark`).Match(info) {
			t.Errorf("a function holds SQLite, the CDK or an importer:\n%s", info)
		}
		if stat, _ := os.Stat(binary); stat.Size() > 42e6 {
			t.Errorf("a function is %d bytes", stat.Size())
		}
	}
}

// TestConstruct puts two tenants in a customer's own stack, with every option between them.
func TestConstruct(t *testing.T) {
	var settings struct{ Context map[string]any }
	readFile(t, "../cdk.json", &settings)
	app := awscdk.NewApp(&awscdk.AppProps{Outdir: new(t.TempDir()), Context: &settings.Context})
	stack := awscdk.NewStack(app, new("theirs"), nil)
	const arn = "arn:aws:%:us-east-1:123456789012:"
	arnOf := func(service, rest string) string { return strings.Replace(arn, "%", service, 1) + rest }
	for id, props := range map[string]tenant.Props{
		"Acme": {
			Tenant: "acme", Auth: "cognito", RedirectURIs: []string{"loopback", "https://host.example.com/callback"},
			Index: "bedrock", Answer: "bedrock", AnswerModel: "in.amazon.nova-pro-v1:0", AlarmEmail: "ops@example.com",
			TagSchema: `{"jurisdiction": {"values": ["uk"]}}`, Timezone: "Europe/London", OTLPEndpoint: "https://traces.example.com",
			Console: "on", Retention: "type:event=90d, receipts=7y", Secrets: "refuse",
		},
		"Globex": {
			Tenant: "globex", Auth: "oidc", OIDCIssuer: "https://login.example.com", Grants: `{"groups":{"staff":{"role":"reader"}}}`,
			KMSKeyARN: arnOf("kms", "key/1234abcd-12ab-34cd-56ef-1234567890ab"), MoorchehSecretARN: arnOf("secretsmanager", "secret:moorcheh-AbCdEf"),
			DomainName: "memory.example.com", CertificateARN: arnOf("acm", "certificate/1234abcd"), LockMode: "compliance", LockDays: 30,
			Console: "on", ConsoleClientID: "console", ConsoleSecretARN: arnOf("secretsmanager", "secret:console-AbCdEf"), Receipts: "off",
		},
	} {
		props.Architecture = hostArchitecture
		if _, err := tenant.New(stack, id, props); err != nil {
			t.Fatal(err)
		}
	}
	awscdk.Aspects_Of(app).Add(cdknag.NewAwsSolutionsChecks(&cdknag.NagPackProps{LogIgnores: new(true)}), nil)
	artifact := app.Synth(nil).GetStackByName(new("theirs"))
	// A finding is an error or a warning, and each suppression is noted with its reason.
	annotations, anything := assertions.Annotations_FromStack(stack), assertions.Match_AnyValue()
	annotations.HasNoError(new("*"), anything)
	annotations.HasNoWarning(new("*"), anything)
	annotations.HasInfo(new("*"), assertions.Match_StringLikeRegexp(new("AwsSolutions-APIG4")))
	lintTemplate(t, *artifact.TemplateFullPath())

	var tpl template
	readFile(t, *artifact.TemplateFullPath(), &tpl)
	checkAuditRowsAreImmutable(t, tpl)
	tpl.findResources(t, "AWS::Cognito::UserPool", "AdminCreateUserConfig", `"AllowAdminCreateUserOnly":true`)
	if pools := slices.Collect(maps.Keys(tpl.getProperty("AWS::Cognito::UserPool", "UserPoolName"))); !slices.Equal(pools, []string{"AcmeUsers960E982E"}) {
		t.Errorf("the pool's logical id is %v, and a change would replace it", pools)
	}
	tpl.findResources(t, "AWS::Cognito::UserPoolClient", "RefreshTokenRotation", `"Feature":"ENABLED"`)
	// Cognito rejects a client that has both rotation and ALLOW_REFRESH_TOKEN_AUTH.
	tpl.findResources(t, "AWS::Cognito::UserPoolClient", "ExplicitAuthFlows", `["ALLOW_USER_SRP_AUTH"]`)
	resources, _ := json.Marshal(tpl.Resources)
	for _, expected := range []string{"inference-profile/in.amazon.nova-pro-v1:0", ":bedrock:*::foundation-model/amazon.nova-pro-v1:0"} {
		if !strings.Contains(string(resources), expected) {
			t.Errorf("no policy allows %s", expected)
		}
	}
	alarms := slices.Collect(maps.Keys(tpl.getProperty("AWS::CloudWatch::Alarm", "AlarmActions")))
	if len(slices.DeleteFunc(alarms, func(id string) bool { return !strings.Contains(id, "RetentionFailed") })) != 1 {
		t.Error("the tenant with rules, and no other, should have an alarm for retention")
	}
	for id, r := range tpl.Resources {
		body, _ := json.Marshal(r.Properties)
		if other := map[bool]string{true: "Globex", false: "Acme"}[strings.HasPrefix(id, "Acme")]; strings.Contains(string(body), other) {
			t.Errorf("%s refers to tenant %s", id, other)
		}
	}
}

func TestSynthesis_RejectsInvalidSettings(t *testing.T) {
	for flags, expected := range map[string]string{
		"tenant=":                "tenant is required",
		"tenant=Acme:Corp":       "tenant must be",
		"tennant=acme":           `unknown setting "tennant"`,
		"index=openai":           `index: "openai" is not one of`,
		"embedModel=e5-small-v2": "embedModel needs index=local",
		"index=local embedModel=ms-marco-MiniLM-L6-v2": `embedModel: "ms-marco-MiniLM-L6-v2" is not one of`,
		"console=on":                       "console needs auth",
		"retention=type:event=soon":        "MEMANTO_RETENTION",
		"secrets=deny":                     `secrets: "deny" is not one of`,
		"memoryMb=lots":                    "memoryMb",
		"lockDays=0":                       "lockDays",
		"logRetentionDays=100":             "logRetentionDays",
		"kmsKeyArn=alias/mine":             "kmsKeyArn",
		"moorchehSecretArn=mk_live_secret": "moorchehSecretArn",
		"domainName=memory.example.com":    "certificateArn",
		"timezone=Mars/Olympus":            "MEMANTO_TIMEZONE",
		"tagSchema=missing.json":           "tagSchema: open missing.json",
		`tagSchema={"a":{"valeus":[]}}`:    "MEMANTO_TAG_SCHEMA",
		"auth=oidc":                        "oidcIssuer",
		"auth=oidc oidcIssuer=http://idp.example.com grants={}": "must use https",
		"auth=cognito redirectUris=https://*.example.com":       "MEMANTO_REDIRECT_URIS",
		"moorchehBaseUrl=moorcheh.example.com":                  "MOORCHEH_BASE_URL",
		`grants={"groups":{"a":{"deny":["globex:m:*"]}}}`:       "outside tenant acme",
	} {
		context := map[string]any{"tenant": "acme", "aws:cdk:version-reporting": true}
		for flag := range strings.FieldsSeq(flags) {
			name, value, _ := strings.Cut(flag, "=")
			context[name] = value
		}
		props, err := readSettings(context)
		if err == nil {
			_, err = tenant.NewStack(awscdk.NewApp(nil), props, nil)
		}
		if err == nil || !strings.Contains(err.Error(), expected) || strings.Contains(err.Error(), "mk_live_secret") {
			t.Errorf("%s: got %v, expected %s", flags, err, expected)
		}
	}
}

func TestSynthesis_RejectsSettingsThatAWSRejects(t *testing.T) {
	// Under 2,500 bytes, but over 4 KB with each quotation mark escaped.
	var values []string
	for i := range 470 {
		values = append(values, fmt.Sprintf(`"%c%c"`, 'a'+i/26, 'a'+i%26))
	}
	schema := `{"code":{"values":[` + strings.Join(values, ",") + `]}}`
	for expected, props := range map[string]tenant.Props{
		`the group "Legal Team"`:    {Tenant: "acme", Auth: "cognito", Grants: `{"groups":{"Legal Team":{"role":"reader"}}}`},
		"behind MEMANTO_TAG_SCHEMA": {Tenant: "acme", Auth: "cognito", TagSchema: schema},
	} {
		_, err := tenant.NewStack(awscdk.NewApp(nil), props, nil)
		if err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %s", err, expected)
		}
	}
}
