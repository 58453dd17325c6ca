package main

import (
	"embed"
	"os"
	"strings"
	"text/template"

	"github.com/alecthomas/kong"
)

//go:embed completion
var completionScripts embed.FS

type completionCmd struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (completionCmd) Help() string {
	return `Put the line for your shell in its start-up file.

Example:
    source <(lapse completion bash)
    source <(lapse completion zsh)
    lapse completion fish | source`
}

func (c completionCmd) Run(command *kong.Context) error {
	script, err := template.New(c.Shell).Funcs(template.FuncMap{"words": nextWords}).ParseFS(completionScripts, "completion/"+c.Shell)
	if err != nil {
		return err
	}
	return script.Execute(os.Stdout, command.Model.Node)
}

// nextWords lists what may follow a command: its subcommands, the choices for
// its arguments, and its flags.
func nextWords(command *kong.Node) string {
	var words []string
	for _, child := range command.Children {
		words = append(words, child.Name)
	}
	for _, argument := range command.Positional {
		if argument.Enum != "" {
			words = append(words, argument.EnumSlice()...)
		}
	}
	for _, flags := range command.AllFlags(true) {
		for _, flag := range flags {
			words = append(words, "--"+flag.Name)
		}
	}
	return strings.Join(words, " ")
}
