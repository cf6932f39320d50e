dlac_add_program(pb2t USES dlac_onnc_common)
