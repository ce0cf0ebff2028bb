package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"filippo.io/age"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/ingle-sh/ingle/appliance/internal/backup"
	"github.com/ingle-sh/ingle/appliance/internal/daemon"
)

func backupCommand() *cobra.Command {
	opts := daemon.BackupOptions{Version: version}
	var recipients []string
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Back up this host's database and keys, while the appliance runs",
		Long: "Back up this host's database and keys to FILE, or with - to standard output. The appliance may be running.\n" +
			"A backup holds no sandbox's or snapshot's disk or memory, and no template's image.",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(recipients) > 0 {
				// The library's error could quote a private key that was given by mistake.
				if opts.Recipients, err = age.ParseRecipients(strings.NewReader(strings.Join(recipients, "\n"))); err != nil {
					return errors.New("--encrypt-to takes a public key that starts with age1, as `age-keygen` prints it")
				}
			}
			var m *backup.Manifest
			switch {
			case args[0] != pipe:
				m, err = daemon.BackupTo(cmd.Context(), opts, args[0])
			case term.IsTerminal(int(os.Stdout.Fd())):
				err = errors.New("standard output is a terminal; redirect it, or name a file")
			default:
				m, err = daemon.Backup(cmd.Context(), opts, cmd.OutOrStdout())
			}
			if err == nil {
				fmt.Fprintf(cmd.ErrOrStderr(), "Backed up installation %s. %s\n", m.InstallationID, aboutMasterKey(m, len(recipients) > 0))
			}
			return err
		},
	}
	addDataDirFlag(cmd, &opts.DataDir)
	cmd.Flags().StringArrayVar(&recipients, "encrypt-to", nil, "age public `key` to encrypt the backup to; can be repeated")
	cmd.Flags().BoolVar(&opts.WithoutMasterKey, "without-master-key", false, "leave the master key out, so that the backup alone opens no secret")
	return configured(cmd)
}

func aboutMasterKey(m *backup.Manifest, encrypted bool) string {
	switch _, held := m.Files[daemon.MasterKeyFile]; {
	case !held:
		return "The backup needs master key " + m.MasterKeyID + ", and does not hold it."
	case encrypted:
		return "The backup is encrypted, and holds the master key."
	}
	return "The backup holds the master key, so whoever reads it has every secret; see --encrypt-to and --without-master-key."
}

func restoreCommand() *cobra.Command {
	var opts daemon.RestoreOptions
	var identity string
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Put a backup's database and keys in place of this host's",
		Long: "Put the database and keys from FILE, or with - from standard input, in place of this host's. Stop the appliance first.\n" +
			"What is replaced, and the files of what the backup does not know, are kept in set-aside in the data directory.",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if opts.Identities, err = readIdentities(identity); err != nil {
				return err
			}
			archive := cmd.InOrStdin()
			if args[0] != pipe {
				file, err := os.Open(args[0])
				if err != nil {
					return err
				}
				defer file.Close()
				archive = file
			}
			done, err := daemon.Restore(cmd.Context(), opts, archive)
			if err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Restored the backup of %s. What it replaced is in %s\n"+
				"Owners, egress rules and secrets are as they were then, even those changed or deleted since; apply your configuration again.\n"+
				"Start the appliance. Its log then names what it sets aside, and what lacks its files.\n", done.CreatedAt.Format(time.RFC3339), done.Aside)
			for _, warning := range done.Warnings {
				fmt.Fprintln(cmd.ErrOrStderr(), warning)
			}
			return nil
		},
	}
	addDataDirFlag(cmd, &opts.DataDir)
	addMasterKeyFlag(cmd, &opts.MasterKeyFile)
	cmd.Flags().StringVar(&identity, "identity", "", "`file` with the age private key of an encrypted backup")
	cmd.Flags().StringVar(&opts.OldMasterKeyFile, "old-master-key-file", "", "`file` with the master key that the backup was made under, if neither it nor the host has that")
	return configured(cmd)
}

func readIdentities(path string) ([]age.Identity, error) {
	if path == "" {
		return nil, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("--identity: %w", err)
	}
	identities, err := age.ParseIdentities(strings.NewReader(strings.TrimPrefix(string(text), "\ufeff")))
	if err != nil {
		return nil, fmt.Errorf("--identity: %s is not a file of private keys as `age-keygen` writes it", path)
	}
	return identities, nil
}
