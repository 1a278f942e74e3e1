package command

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/input/params"
)

// shortNames maps argument names to shorter flag names. Both forms are accepted.
var shortNames = map[string]string{"agent-id": "agent", "memory-type": "type", "memory-types": "type", "tags": "tag", "as-of-date": "as-of"}

func flagName(argument string) string {
	name := strings.ReplaceAll(argument, "_", "-")
	return cmp.Or(shortNames[name], name)
}

// toolArguments holds a tool's arguments as typed. The tool coerces them as it does a model's.
type toolArguments map[string]string

// addToolFlags adds a flag to cmd for each parameter of tool that is not in excluded. It returns a function that collects the flags
// that were set.
func addToolFlags(cmd *cobra.Command, tool string, excluded ...string) func() toolArguments {
	flags := cmd.Flags()
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName { return pflag.NormalizedName(flagName(name)) })
	t, _ := api.FindOperation(api.Prefix + tool)
	declared := slices.DeleteFunc(slices.Clone(t.Params), func(p params.Param) bool { return slices.Contains(excluded, p.Name) })
	for _, p := range declared {
		usage := p.Doc
		if p.Enum != nil {
			usage = strings.Join(p.Enum, ", ") + ". " + usage
		}
		switch p.Kind {
		case params.List:
			flags.StringSlice(p.Name, nil, usage)
		case params.Object:
			flags.String(p.Name, "", usage+` A name, or JSON such as {"name": "Globex", "role": "adverse", "aka": ["Globex Corp"]}.`)
		case params.Boolean:
			flags.Bool(p.Name, false, usage)
		default:
			flags.String(p.Name, "", usage)
		}
		if p.Enum != nil {
			_ = cmd.RegisterFlagCompletionFunc(p.Name, cobra.FixedCompletions(p.Enum, cobra.ShellCompDirectiveNoFileComp))
		}
		if p.Name == "agent_id" && p.Required {
			_ = cmd.MarkFlagRequired(p.Name)
		}
	}
	return func() toolArguments {
		args := toolArguments{}
		for _, p := range declared {
			flag := flags.Lookup(p.Name)
			if list, ok := flag.Value.(pflag.SliceValue); ok && flag.Changed {
				args[p.Name] = strings.Join(list.GetSlice(), ",")
			} else if flag.Changed {
				args[p.Name] = flag.Value.String()
			}
		}
		return args
	}
}
