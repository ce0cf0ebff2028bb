package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/internal/daemon"
	"github.com/ingle-sh/ingle/appliance/internal/keyring"
)

// pipe, in place of a key file, means standard input and output.
const pipe = "-"

func masterKeyCommand() *cobra.Command {
	return group("master-key", "Manage the key that secrets are encrypted under",
		generateKeyCommand(), keyStatusCommand(), rotateKeyCommand(), addKeyCommand(), dropKeysCommand())
}

func generateKeyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "generate [FILE]",
		Short: "Make a key file for a new installation, in FILE or on standard output",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 || args[0] == pipe {
				return writeKeys(cmd, pipe, nil, keyring.Generate())
			}
			return keyring.Generate().Create(args[0])
		},
	}
}

func keyStatusCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status [FILE]",
		Short: "List the keys in the appliance's key file, or in FILE, and count the values under each",
		Args:  cobra.MaximumNArgs(1),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return onInstallation(cmd, func(keys *daemon.MasterKeys, args []string) error {
		path := append(args, keys.Path())[0]
		// Even with no key file, it helps to know which key the database needs.
		file, unread := readKeys(cmd, path)
		uses, err := keys.Status(cmd.Context(), file)
		if err != nil {
			return err
		}
		behind, err := keys.HostsBehind(cmd.Context(), file)
		if err != nil {
			return err
		}
		if out := cmd.OutOrStdout(); asJSON {
			status := map[string]any{"file": path, "keys": uses}
			if len(behind) > 0 {
				status["hosts_behind"] = behind
			}
			err = json.NewEncoder(out).Encode(status)
		} else {
			fmt.Fprintf(out, "Key file: %s\n%-16s  %-7s  %s\n", path, "KEY", "STATE", "VALUES")
			for _, use := range uses {
				fmt.Fprintf(out, "%-16s  %-7s  %d\n", use.ID, use.State, use.Values)
			}
			if len(behind) > 0 {
				fmt.Fprintf(out, "Hosts that last started with another current key: %s\n", strings.Join(behind, ", "))
			}
		}
		if unread == nil && slices.ContainsFunc(uses, func(use daemon.KeyUse) bool { return use.State == "missing" }) {
			return errors.New("this key file does not open the database; restore the one that holds the missing key")
		}
		return errors.Join(unread, err)
	})
}

func rotateKeyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rotate",
		Short: "Replace the key in the appliance's key file, with no restart",
		Long: "Replace the key in the file that the appliance last started with. The appliance may be running.\n" +
			"The old key is removed, so keep a copy of the file for as long as you keep earlier backups.",
		Args: cobra.NoArgs,
	}
	return onInstallation(cmd, func(keys *daemon.MasterKeys, _ []string) error {
		file, err := keys.Rotate(cmd.Context())
		if err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "Every value is now under key %s. Back up %s; earlier backups of the database need the earlier key.\n", file.Current(), keys.Path())
		}
		return err
	})
}

func addKeyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "add FILE",
		Short: "Add a new current key to a key file, for the appliance's next start",
		Long:  "Add a new current key to a key file. The appliance moves every value under it when it next starts with that file.\nIn a fleet, the last host to do so moves them.\nWith - for FILE, read standard input and write standard output.",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := readKeys(cmd, args[0])
			if err != nil {
				return err
			}
			next := file.WithNewKey()
			if err := writeKeys(cmd, args[0], file, next); err != nil {
				return err
			}
			fmt.Fprintf(cmd.ErrOrStderr(), "Added key %s. Restart the appliance with this file, on every host, then run `ingle master-key drop`.\n", next.Current())
			return nil
		},
	}
}

func dropKeysCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drop FILE",
		Short: "Remove the old keys from a key file, once no value is under them",
		Long:  "Remove the old keys from a key file, once no value is under them.\nWith - for FILE, read standard input and write standard output.",
		Args:  cobra.ExactArgs(1),
	}
	return onInstallation(cmd, func(keys *daemon.MasterKeys, args []string) error {
		file, err := readKeys(cmd, args[0])
		if err != nil {
			return err
		}
		next, err := keys.Drop(cmd.Context(), file)
		if err != nil {
			return err
		}
		if err := writeKeys(cmd, args[0], file, next); err != nil {
			return err
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "Only key %s is left. Earlier backups of the database need the earlier key.\n", file.Current())
		return nil
	})
}

// onInstallation has cmd run on the installation in its --data-dir.
func onInstallation(cmd *cobra.Command, run func(keys *daemon.MasterKeys, args []string) error) *cobra.Command {
	var at daemon.Location
	addLocationFlags(cmd, &at)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// Input that is slow to come must not hold up an appliance that is starting.
		if slices.Contains(args, pipe) {
			file, err := readKeys(cmd, pipe)
			if err != nil {
				return err
			}
			cmd.SetIn(bytes.NewReader(file.Bytes()))
		}
		keys, err := daemon.OpenMasterKeys(cmd.Context(), at)
		if err != nil {
			return err
		}
		return errors.Join(run(keys, args), keys.Close())
	}
	return configured(cmd)
}

func readKeys(cmd *cobra.Command, path string) (*keyring.File, error) {
	if path != pipe {
		return keyring.Load(path)
	}
	file, err := keyring.Read(cmd.InOrStdin())
	if err != nil {
		return nil, fmt.Errorf("master key on standard input: %w", err)
	}
	return file, nil
}

func writeKeys(cmd *cobra.Command, path string, old, next *keyring.File) error {
	if path != pipe {
		return old.Replace(next)
	}
	_, err := cmd.OutOrStdout().Write(next.Bytes())
	return err
}
