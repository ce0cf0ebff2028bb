package cli

import (
	"context"
	"errors"
	"math"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/client"
)

// The commands here work alike for every kind of object.

// group returns a command that only holds others.
func group(name, plural, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, SuggestFor: []string{plural}}
	cmd.AddCommand(commands...)
	return cmd
}

// objectCommand returns a command that makes one call about a named object and
// prints the answer.
func objectCommand[T any](a *app, name, short string,
	call func(*client.Client, context.Context, string) (*T, error), view func(T) table,
) *cobra.Command {
	cmd := a.withJSON(&cobra.Command{Use: name + " NAME", Short: short, Args: argCount(1, 1)})
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		object, err := call(c, ctx, args[0])
		if err != nil {
			return err
		}
		return a.print(object, view(*object))
	})
}

// listCommand returns a command that lists all objects of a kind.
func listCommand[T any](a *app, short, hint string,
	call func(*client.Client, context.Context) ([]T, error), view func(...T) table,
) *cobra.Command {
	cmd := a.withJSON(&cobra.Command{Use: "list", Short: short, Args: argCount(0, 0)})
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		objects, err := call(c, ctx)
		if err != nil {
			return err
		}
		return a.printList(objects, view(objects...), hint)
	})
}

// deleteCommand returns a command that deletes each named object, carrying on
// past those that it cannot.
func (a *app) deleteCommand(kind, short string, call func(*client.Client, context.Context, string) error) *cobra.Command {
	cmd := a.withJSON(&cobra.Command{Use: "delete NAME...", Short: short, Args: argCount(1, math.MaxInt)})
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, refs []string) error {
		return a.deleteEach("Deleted "+kind, refs, func(ref string) error { return call(c, ctx, ref) })
	})
}

// deleteEach calls remove for each of refs, and prints those for which it succeeded after done.
func (a *app) deleteEach(done string, refs []string, remove func(string) error) error {
	deleted := []string{}
	var view table
	var errs []error
	for _, ref := range refs {
		if err := remove(ref); err != nil {
			errs = append(errs, err)
			continue
		}
		deleted = append(deleted, ref)
		view.row(done + " " + ref)
	}
	return errors.Join(append(errs, a.print(map[string][]string{"deleted": deleted}, view))...)
}
