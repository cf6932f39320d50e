dlac_add_program(onni USES dlac_onnc_common dlac_report)
