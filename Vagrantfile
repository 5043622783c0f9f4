# A small real cluster to try reconcile on: a Slurm controller, and two Slurm nodes that can also
# run a systemd worker. See docs/vagrant.md.
#
#   RECONCILE_BOX=FOLDER     uses the box that tests/vagrant/build-box made there (libvirt only)
#   RECONCILE_WINDOWS=FILE   adds a Windows guest with a worker service, from that box file
#
# Every box has a box_url, since Vagrant looks a bare name up in HashiCorp's registry.

LINUX = { "head" => "192.168.56.10", "n1" => "192.168.56.11", "n2" => "192.168.56.12" }.freeze
GUESTS = File.join(__dir__, "tests", "vagrant", "guests")
LOCAL_BOX = ENV.fetch("RECONCILE_BOX", "")
WINDOWS_BOX = ENV.fetch("RECONCILE_WINDOWS", "")
ROCKY = "https://dl.rockylinux.org/pub/rocky/9/images/x86_64/Rocky-9-Vagrant-%s.latest.x86_64.box"

def size(machine, cpus:, memory:)
  %i[libvirt virtualbox].each do |name|
    machine.vm.provider name do |provider|
      provider.cpus = cpus
      provider.memory = memory
    end
  end
end

def use_public_box(machine)
  machine.vm.box = "reconcile-rocky-9"
  machine.vm.box_url = format(ROCKY, "Vbox")
  machine.vm.provider(:libvirt) { |_, override| override.vm.box_url = format(ROCKY, "Libvirt") }
  size(machine, cpus: 1, memory: 1536) # dnf needs it, to read EPEL
end

def use_box_file(machine, name, path, remedy)
  abort "#{path}: no such box file. #{remedy}" unless File.file?(path)
  # Vagrant keeps a box by name, so a rebuilt one needs another.
  machine.vm.box = "reconcile-#{name}-#{File.mtime(path).to_i}"
  machine.vm.box_url = "file://#{path}"
end

def use_local_box(machine, folder)
  use_box_file(machine, "debian", "#{folder}/debian.box", "tests/vagrant/build-box makes it.")
  size(machine, cpus: 1, memory: 768)
  machine.ssh.private_key_path = "#{folder}/key"
  machine.vm.provider :libvirt do |libvirt|
    # The box has no boot loader.
    libvirt.kernel = "#{folder}/kernel"
    libvirt.initrd = "#{folder}/initrd"
    libvirt.cmd_line = "root=/dev/vda rw console=ttyS0 net.ifnames=0 quiet"
    libvirt.graphics_type = "none"
    # It has every package that it needs, so it gets no route out.
    libvirt.management_network_mode = "none"
  end
end

Vagrant.configure("2") do |config|
  config.vm.synced_folder ".", "/vagrant", disabled: true
  config.vm.boot_timeout = 900

  config.vm.provider :libvirt do |libvirt|
    unless File.exist?("/dev/kvm")
      libvirt.driver = "qemu"
      libvirt.cpu_mode = "custom"
      libvirt.cpu_model = "Nehalem" # the oldest that Rocky Linux 9 runs on
    end
  end

  LINUX.each do |name, address|
    config.vm.define name do |machine|
      LOCAL_BOX.empty? ? use_public_box(machine) : use_local_box(machine, File.expand_path(LOCAL_BOX))
      machine.vm.network :private_network, ip: address, libvirt__forward_mode: "none"
      machine.vm.provision :shell, path: "#{GUESTS}/linux.sh",
                                   args: [name, *LINUX.map { |host, ip| "#{ip} #{host}" }]
    end
  end

  unless WINDOWS_BOX.empty?
    config.vm.define "win1" do |machine|
      use_box_file(machine, "windows", File.expand_path(WINDOWS_BOX), "Set RECONCILE_WINDOWS to one.")
      machine.vm.guest = :windows
      machine.vm.communicator = "winssh"
      size(machine, cpus: 2, memory: 2048)
      machine.vm.provision :shell, path: "#{GUESTS}/windows.ps1"
    end
  end
end
