# What cmake --install and the packages hold.
include(GNUInstallDirs)
install(TARGETS gpuwitness)
install(FILES README.md README.zh.md CONTRIBUTING.md LICENSE TYPE DOC)
install(DIRECTORY docs TYPE DOC)
install(DIRECTORY deploy/grafana deploy/kured deploy/prometheus deploy/slurm DESTINATION ${CMAKE_INSTALL_DOCDIR}/deploy
  USE_SOURCE_PERMISSIONS)
install(FILES deploy/systemd/sysusers.conf DESTINATION lib/sysusers.d RENAME gpuwitness.conf)
install(FILES deploy/systemd/config.yaml DESTINATION ${CMAKE_INSTALL_DOCDIR})

function(install_reference topic folder name)
  add_custom_command(TARGET gpuwitness POST_BUILD COMMAND gpuwitness reference ${topic} >${generated}/${name})
  install(FILES ${generated}/${name} DESTINATION ${folder})
endfunction()
if(NOT GPUWITNESS_SANITIZE)
  install_reference(man ${CMAKE_INSTALL_MANDIR}/man1 gpuwitness.1)
  install_reference(bash ${CMAKE_INSTALL_DATADIR}/bash-completion/completions gpuwitness)
  install_reference(zsh ${CMAKE_INSTALL_DATADIR}/zsh/site-functions _gpuwitness)
  install_reference(fish ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d gpuwitness.fish)
endif()

# The unit names the program by the prefix, which --prefix can still change. A configuration is never overwritten.
install(CODE "
  set(program \"\${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_BINDIR}/gpuwitness\")
  configure_file(\"${CMAKE_SOURCE_DIR}/deploy/systemd/gpuwitness.service.in\" \"${generated}/gpuwitness.service\" @ONLY)
  if(CMAKE_INSTALL_PREFIX MATCHES \"^/usr(/local)?$\" AND NOT EXISTS \"\$ENV{DESTDIR}/etc/gpuwitness/config.yaml\")
    file(INSTALL \"${CMAKE_SOURCE_DIR}/deploy/systemd/config.yaml\" DESTINATION /etc/gpuwitness)
  endif()")
install(FILES ${generated}/gpuwitness.service DESTINATION lib/systemd/system)
