#!/usr/bin/env bash
# Starts a one-node Slurm on loopback, with its files in FOLDER. Run as root, with Debian's slurm-wlm and munge.
# Stop it with `scontrol shutdown` and `kill $(cat FOLDER/munge.pid)`.
set -euo pipefail
folder=$(realpath -m "$1")
node=$(hostname -s)
mkdir -p "$folder"/{state,spool}
[ -f "$folder/munge.key" ] || mungekey --keyfile "$folder/munge.key"
munged --force --key-file "$folder/munge.key" --socket "$folder/munge.socket" \
  --pid-file "$folder/munge.pid" --log-file "$folder/munge.log" --seed-file "$folder/munge.seed"
cat >"$folder/slurm.conf" <<CONF
ClusterName=clnlu
SlurmctldHost=$node(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
KillWait=2
AuthInfo=socket=$folder/munge.socket,cred_expire=10
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
SlurmctldLogFile=$folder/slurmctld.log
SlurmdLogFile=$folder/slurmd.log
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=2
NodeName=$node NodeAddr=127.0.0.1 CPUs=$(nproc) RealMemory=8192
PartitionName=main Nodes=$node Default=YES
CONF
export SLURM_CONF=$folder/slurm.conf
slurmctld
slurmd
echo "export SLURM_CONF=$SLURM_CONF"
