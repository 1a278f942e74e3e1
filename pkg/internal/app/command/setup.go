package command

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/storage"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/hosts"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger/postgres"
)

// copiedVariables lists the variables that setup copies into a host's configuration. None is a secret.
var copiedVariables = []string{"MEMANTO_DB", "MEMANTO_URL", "MEMANTO_AGENT", "MEMANTO_SCOPE", "MEMANTO_TENANT", "MEMANTO_TIMEZONE", "MEMANTO_TAG_SCHEMA", "MEMANTO_INDEX", "MEMANTO_ANSWER",
	"MEMANTO_TABLE", "MEMANTO_AUDIT_TABLE", "MEMANTO_MODELS", "MEMANTO_EMBED_MODEL", "MEMANTO_ANSWER_MODEL",
	"MOORCHEH_BASE_URL", "MOORCHEH_SECRET_ARN", "OPENAI_BASE_URL", "AWS_PROFILE", "AWS_REGION", "XDG_DATA_HOME"}

func (in *invocation) setupCommand() *cobra.Command {
	var names []string
	for _, host := range hosts.All {
		names = append(names, host.Name)
	}
	var file string
	var onlyPrint, noModel bool
	cmd := &cobra.Command{
		Use: "setup " + strings.Join(names, "|"), Short: "Add this server to a host's configuration", ValidArgs: names, Args: requireArgs(1, 1),
		Long: `Add this server to a host's configuration, for your user. The rest of the file
stays as it is, and running it again is safe. Settings such as MEMANTO_DB and
MEMANTO_URL are copied from your environment; secrets are not.

It then fetches the default model for recall by meaning, unless one is installed
or the settings name another index. If that fails, recall goes by words.`,
		Example: "  memanto-mcp setup claude-desktop\n  memanto-mcp setup vscode --file .vscode/mcp.json\n  memanto-mcp setup cursor --print",
		RunE: func(cmd *cobra.Command, args []string) error {
			i := slices.Index(names, strings.ToLower(args[0]))
			if i < 0 {
				return fmt.Errorf("%q is not a known host. Use one of: %s", args[0], strings.Join(names, ", "))
			}
			if err := in.setup(hosts.All[i], file, onlyPrint); err != nil {
				return err
			}
			if !onlyPrint && !noModel {
				in.installDefaultModel(cmd.Context())
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&onlyPrint, "print", false, "print the entry, and change nothing")
	cmd.Flags().BoolVar(&noModel, "no-model", false, "do not fetch a model")
	cmd.Flags().StringVar(&file, "file", "", "the file to change, in place of the host's usual one")
	return cmd
}

func (in *invocation) setup(host hosts.Host, file string, onlyPrint bool) error {
	command, env, err := in.resolveLaunchSettings()
	if err == nil && file == "" {
		file, err = host.ConfigPath()
	}
	if err != nil {
		return err
	}
	var before []byte
	if !onlyPrint {
		if before, err = os.ReadFile(file); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	switch after, err := host.Add(before, command, env); {
	case err != nil:
		return fmt.Errorf("%s was not changed, because %w", file, err)
	case onlyPrint:
		in.notef("Add this to %s:", file)
		in.printf("%s", bytes.TrimSpace(after))
	case bytes.Equal(before, after):
		in.printf("%s already starts this server.", file)
	default:
		if err := hosts.Save(file, after); err != nil {
			return err
		}
		in.printf("Added memanto to %s. Restart %s to use it.", file, host.Name)
	}
	for _, secret := range [...]string{"MEMANTO_AUTH_TOKEN", "MOORCHEH_API_KEY", "OPENAI_API_KEY"} {
		if in.env.Get(secret) != "" {
			in.notef("%s is a secret, so it was not copied. Add it under \"env\" if the host needs it.", secret)
		}
	}
	return nil
}

// resolveLaunchSettings returns the command and environment with which a host can start this program, as now configured, from any
// directory.
func (in *invocation) resolveLaunchSettings() (command string, env map[string]string, err error) {
	if command, err = os.Executable(); err != nil {
		return "", nil, err
	}
	if strings.Contains(command, string(filepath.Separator)+"go-build") {
		return "", nil, errors.New("go run deletes its binary, so a host cannot start it. Install it first: go install ./local/memanto-mcp")
	}
	env = map[string]string{}
	for _, name := range copiedVariables {
		value := in.env.Get(name)
		if value == "" {
			continue
		}
		if name == "MEMANTO_DB" && (postgres.IsURL(value) || storage.ConnectionString.MatchString(value)) {
			if value, err = in.stripPassword(value); err != nil {
				return "", nil, err
			}
		} else if (name == "MEMANTO_DB" || name == "MEMANTO_MODELS" || name == "MEMANTO_TAG_SCHEMA") && !strings.ContainsAny(value[:1], "{~") {
			if value, err = filepath.Abs(value); err != nil {
				return "", nil, err
			}
		}
		env[name] = value
	}
	return command, env, nil
}
