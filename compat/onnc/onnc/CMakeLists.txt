dlac_add_program(onnc USES dlac_onnc_common)
dlac_embed_text(onnc onncFiles ${CMAKE_CURRENT_SOURCE_DIR}/model_main.inc)
